//! The setting `prompts`: where the user's own templates are.

use std::path::{Path, PathBuf};

use super::{Layer, Origin, Settings, file};
use crate::error::Result;
use crate::prompts::Overrides;

const KEY: &str = "prompts";

impl Settings {
    pub fn prompts(&self) -> Result<Option<Overrides>> {
        let own_folder = || Some(file::user_path()?.with_file_name(KEY)).filter(|folder| folder.is_dir());
        self.text(KEY)?.map(PathBuf::from).or_else(own_folder).as_deref().map(Overrides::read).transpose()
    }

    /// Makes them the whole process's, so it is for the command alone. It must come before anything renders.
    pub fn adopt_prompts(&self) -> Result<()> {
        if Overrides::in_force().is_none()
            && let Some(overrides) = self.prompts()?
        {
            overrides.adopt();
        }
        Ok(())
    }
}

impl Layer {
    /// Makes the path absolute, since a run may be resumed from anywhere.
    pub(super) fn anchor_prompts(&mut self) {
        let Some(text) = self.values.get_mut(KEY).filter(|text| !text.trim().is_empty()) else { return };
        let path = match &self.origin {
            Origin::File(config) => Path::new(config).with_file_name("").join(text.trim()),
            _ => text.trim().into(),
        };
        *text = std::path::absolute(&path).unwrap_or(path).to_string_lossy().into_owned();
    }
}
