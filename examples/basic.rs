//! One request, split among workers and merged. `GANGER_MODEL` names the model.
#![allow(clippy::print_stdout)]

#[tokio::main]
async fn main() -> ganger::Result<()> {
    let gang = ganger::Gang::builder().user_config().build().await?;
    let answer = gang.run("Compare cookies, tokens and a database as ways to keep sessions").await?;
    println!("{answer}");
    Ok(())
}
