//! One of the limited slots in which a worker runs attempts. An attempt releases its slot while it waits for
//! its owner.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// While it is held, the queue that an activity came from is asked for one fewer. A bundle's attempts share one.
pub(super) type QueuePermit = Arc<OwnedSemaphorePermit>;

pub(super) struct WorkerSlot {
    all: Arc<Semaphore>,
    held: Mutex<Held>,
    /// Its parallel tool calls may all ask for the slot at once.
    taking: tokio::sync::Mutex<()>,
    /// Every other merge of the run waits for this attempt, so it must not wait for a slot.
    is_merging: AtomicBool,
}

#[derive(Default)]
struct Held {
    _of_queue: Option<QueuePermit>,
    of_worker: Option<OwnedSemaphorePermit>,
}

impl WorkerSlot {
    pub fn new(all: &Arc<Semaphore>, of_queue: Option<QueuePermit>) -> Self {
        let held = Mutex::new(Held { _of_queue: of_queue, of_worker: None });
        Self { all: Arc::clone(all), held, taking: Default::default(), is_merging: AtomicBool::new(false) }
    }

    pub async fn take(&self) {
        let _alone = self.taking.lock().await;
        if self.held().of_worker.is_none() && !self.is_merging.load(Ordering::Relaxed) {
            let slot = Arc::clone(&self.all).acquire_owned().await;
            self.held().of_worker = slot.ok();
        }
    }

    pub fn release(&self) {
        *self.held() = Held::default();
    }

    pub fn set_merging(&self, is_merging: bool) {
        self.is_merging.store(is_merging, Ordering::Relaxed);
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
