//! What a dry run says about a map's records.

use std::collections::BTreeMap;

use super::Map;
use super::dedupe::Originals;
use crate::error::Result;
use crate::journal::RunTx;

#[derive(Default)]
pub(crate) struct Survey {
    records: u64,
    /// The records whose prompt an earlier one has too. Unset if those are left out already.
    pub repeats: Option<u64>,
    /// How many records have nothing for each placeholder.
    pub lacking: BTreeMap<String, u64>,
}

impl Survey {
    pub fn share_of_repeats(&self) -> Option<f64> {
        Some(self.repeats? as f64 / self.records.max(1) as f64)
    }
}

impl Map {
    pub fn survey(&self, tx: &RunTx<'_>) -> Result<Survey> {
        let (mut survey, mut repeats, originals) = (Survey::default(), 0, Originals::new()?);
        tx.each_item(|item| {
            if item.pictures.is_empty() {
                self.prompt
                    .lacking(&item.input)
                    .for_each(|name| *survey.lacking.entry(name).or_default() += 1);
            }
            if let Ok(prompt) = self.prompt.fill(&item.input)
                && !(item.pictures.is_empty() && self.prompt.is_blank_for(&item.input))
            {
                survey.records += 1;
                repeats += u64::from(originals.of(item.position, &item.pictures, &prompt)?.is_some());
            }
            Ok(())
        })?;
        Ok(Survey { repeats: (!self.dedupes && self.branching.is_none()).then_some(repeats), ..survey })
    }
}
