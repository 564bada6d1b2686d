//! What fills a seat that has no work, so that such a run needs no key and no download.

use async_trait::async_trait;

use super::{Model, Profile, Reply, Request};
use crate::graph::{Failure, FailureKind};

#[derive(Default)]
pub(crate) struct Idle(Profile);

#[async_trait]
impl Model for Idle {
    fn profile(&self) -> &Profile {
        &self.0
    }

    async fn complete(&self, _: &Request) -> Result<Reply, Failure> {
        Err(Failure::new(FailureKind::Provider, "no model was named for this work"))
    }
}
