//! The table's entries that are plain rates, ready to use, so that a run on one of them need not decode the table.

use super::Rates;

const ENTRIES: &str = include_str!("plain.csv");

#[derive(Debug, PartialEq)]
pub(super) struct Plain {
    pub rates: Rates,
    /// The input below which they hold.
    pub below: u64,
    pub window: Option<u64>,
}

/// By its exact name.
pub(super) fn find(list: &str, model: &str) -> Option<Plain> {
    let figures = |line: &'static str| {
        line.strip_prefix(list)?.strip_prefix(',')?.strip_prefix(model)?.strip_prefix(',')
    };
    let mut cells = ENTRIES.lines().find_map(figures)?.split(',');
    let mut rate = || cells.next()?.parse().ok();
    let rates = Rates { input: rate()?, output: rate()?, cache_read: rate()?, cache_write: rate()? };
    Some(Plain { rates, below: cells.next()?.parse().ok()?, window: cells.next()?.parse().ok() })
}

#[cfg(test)]
mod tests {
    use genai_prices::Calculator;

    use super::super::listing::{self, DAY_SECONDS, Listing};
    use super::*;

    const HEADER: &str = "# From the genai-prices crate, by `GANGER_REWRITE=1 cargo test --lib price::plain`.\n\
        # list,model,input,output,cached input,cache write,for input below,window\n";

    /// Nothing if the table has a change of price in store for it.
    fn listed(list: &'static str, model: &str) -> Option<Plain> {
        let mut listing = Listing::find(list, model)?;
        let (rates, below) =
            listing.as_rates().filter(|(rates, _)| rates.input > 0.0 && rates.output > 0.0)?;
        listing.day += 3650 * DAY_SECONDS;
        (listing.as_rates() == Some((rates, below))).then(|| Plain {
            rates,
            below,
            window: listing::window(list, model),
        })
    }

    fn line(list: &'static str, model: &str) -> Option<String> {
        let Plain { rates: Rates { input, output, cache_read, cache_write }, below, window } =
            listed(list, model)?;
        let window = window.map(|tokens| tokens.to_string()).unwrap_or_default();
        Some(format!("{list},{model},{input},{output},{cache_read},{cache_write},{below},{window}\n"))
    }

    #[test]
    fn every_entry_is_what_the_table_says() {
        if std::env::var_os("GANGER_REWRITE").is_some() {
            let lines = ["anthropic", "google", "openai"].into_iter().flat_map(|list| {
                let models = Calculator::bundled().find_provider(Some(list), None).unwrap().unwrap().models();
                models.filter_map(move |model| line(list, model.id()))
            });
            let file = concat!(env!("CARGO_MANIFEST_DIR"), "/src/model/price/plain.csv");
            return std::fs::write(file, HEADER.to_owned() + &String::from_iter(lines)).unwrap();
        }
        assert!(find("openai", "gpt-5-mini").is_some() && find("openai", "gpt-5-min").is_none());
        for entry in ENTRIES.lines().filter(|line| !line.starts_with('#')) {
            let [list, model, ..] = Vec::from_iter(entry.split(','))[..] else { panic!("{entry}") };
            assert_eq!(
                find(list, model),
                listed(list, model),
                "{entry} is stale; its file says how to rewrite it"
            );
        }
    }
}
