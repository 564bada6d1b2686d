//! Ordering events by making calls wait for one another, so that no test depends on speed.

use std::sync::{Arc, Condvar, Mutex};

use crate::process::PATIENCE;

/// Opens for good once enough have arrived. Clones share the count.
#[derive(Clone)]
pub struct Latch {
    needed: usize,
    arrivals: Arc<(Mutex<usize>, Condvar)>,
}

impl Latch {
    pub fn new(needed: usize) -> Self {
        Self { needed, arrivals: Arc::default() }
    }

    /// Returns whether it was already open.
    pub fn arrive(&self) -> bool {
        let (count, changed) = &*self.arrivals;
        let mut count = count.lock().unwrap();
        *count += 1;
        changed.notify_all();
        *count > self.needed
    }

    #[track_caller]
    pub fn wait(&self) {
        let (count, changed) = &*self.arrivals;
        let waited =
            changed.wait_timeout_while(count.lock().unwrap(), PATIENCE, |count| *count < self.needed);
        let arrived = *waited.unwrap().0;
        assert!(arrived >= self.needed, "only {arrived} of {} arrived", self.needed);
    }

    /// Serves as a barrier for the first arrivals, and lets later ones through.
    pub fn meet(&self) {
        self.arrive();
        self.wait();
    }
}
