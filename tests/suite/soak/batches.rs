//! Killing a map whose rows go through a batch API.

use std::time::{Duration, Instant};

use crate::batch_api::{assert_whole, command, echo};
use crate::process::Launch;
use crate::sandbox::Sandbox;
use crate::stand_in::Call;

#[test]
#[ignore = "takes minutes"]
fn kills_send_no_batch_twice_and_lose_no_row() {
    const MANY: usize = 400;
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, seed): (u64, u64) = (setting("SOAK_KILLS", 200) / 2, setting("SOAK_SEED", 1));
    let soak = |provider, seed| {
        let (mut random, mut killed, mut jobs) = (fastrand::Rng::with_seed(seed), 0, 0);
        let mut span = None::<Duration>;
        while killed < kills.div_ceil(2) {
            let sandbox = Sandbox::new(echo).with_rows(MANY);
            sandbox.provider.batches().duration = Duration::from_millis(100);
            loop {
                let started = Instant::now();
                let process = command(&sandbox, provider, &["--batch-api"]).start();
                // After a kill just before a create, the next life must be left to make sure that there was none.
                let is_unsure = sandbox.store().join("ganger.db").exists() && {
                    let sql = "SELECT count(*) FROM batches WHERE state = 'creating'";
                    sandbox.database().query_row(sql, [], |row| row.get(0)).unwrap_or(0) > 0 && random.bool()
                };
                let ended = match span.filter(|_| !is_unsure) {
                    Some(span) => process.kill_at(started + span.mul_f64(random.f64())),
                    None => process.wait(),
                };
                span.get_or_insert(started.elapsed());
                if ended.code.is_some() {
                    assert_whole(&ended.exits(0).json_lines(), MANY);
                    break;
                }
                killed += 1;
            }
            let calls = sandbox.calls();
            let mut sent =
                Vec::from_iter(calls.iter().filter(|call| call.is_batched()).map(|call| &call.prompt));
            sent.sort();
            assert!(sent.windows(2).all(|pair| pair[0] != pair[1]), "a row was in two batches");
            let first_batched = calls.iter().position(Call::is_batched).unwrap();
            assert!(
                calls[first_batched..].iter().all(|call| call.is_batched() || !sent.contains(&&call.prompt))
            );
            assert!(sandbox.provider.batches().files.is_empty());
            jobs += 1;
        }
        println!("batches at {provider}, seed {seed}: {killed} kills, {jobs} jobs");
    };
    std::thread::scope(|scope| {
        _ = [("openai", seed), ("anthropic", seed + 1)]
            .map(|(name, seed)| scope.spawn(move || soak(name, seed)))
    });
}
