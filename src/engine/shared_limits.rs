//! The worker limit and the budget that several runs share.
//!
//! Each dispatcher keeps its own run within the limits. This keeps all the runs together within them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::Limits;
use super::budget::{Balance, Scope};
use crate::graph::{Failure, FailureKind};
use crate::journal::{Charge, Reservation};

/// Allows one worker. Dropping it hands it to the run that has waited longest.
pub(super) type WorkerPermit = OwnedSemaphorePermit;

pub(crate) struct SharedLimits {
    permits: Arc<Semaphore>,
    balance: Mutex<Balance>,
    /// Only the first in line watches the balance, so that small calls cannot starve a large one.
    line: tokio::sync::Mutex<()>,
    changed: Notify,
}

/// One call's reservation. Dropping it releases the reservation, and adds its charge to what is spent.
pub(super) struct SharedReservation {
    shared_limits: Arc<SharedLimits>,
    reserved: Reservation,
    charge: Charge,
}

impl SharedLimits {
    pub fn new(limits: &Limits) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(limits.workers)),
            balance: Mutex::new(Balance::new(Scope::Engine, limits.budget)),
            line: tokio::sync::Mutex::new(()),
            changed: Notify::new(),
        }
    }

    pub fn has_budget(&self) -> bool {
        self.balance.lock().unwrap_or_else(PoisonError::into_inner).is_set()
    }

    pub(super) fn try_permit(&self) -> Option<WorkerPermit> {
        Arc::clone(&self.permits).try_acquire_owned().ok()
    }

    /// Joins the queue for a permit when first polled, and leaves it when dropped.
    pub(super) fn next_permit(&self) -> BoxFuture<'static, Option<WorkerPermit>> {
        let permits = Arc::clone(&self.permits);
        Box::pin(async { permits.acquire_owned().await.ok() })
    }

    /// Reserves a call's worst case. It may wait for other calls to release what they do not use.
    pub(super) async fn reserve(self: &Arc<Self>, call: Reservation) -> Result<SharedReservation, Failure> {
        let _first_in_line = self.line.lock().await;
        while !self.try_reserve(call)? {
            self.changed.notified().await;
        }
        Ok(SharedReservation { shared_limits: Arc::clone(self), reserved: call, charge: Charge::Void })
    }

    /// Returns false if the call has to wait for calls in flight.
    fn try_reserve(&self, call: Reservation) -> Result<bool, Failure> {
        let mut balance = self.balance();
        match balance.shortfall(call) {
            Some(_) if balance.reserved.tokens > 0 => Ok(false),
            Some(message) => Err(Failure::new(FailureKind::Budget, message)),
            None => {
                balance.reserved = balance.reserved + call.amount();
                Ok(true)
            }
        }
    }

    fn balance(&self) -> MutexGuard<'_, Balance> {
        self.balance.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SharedReservation {
    pub fn with_charge(mut self, charge: Charge) -> Self {
        self.charge = charge;
        self
    }
}

impl Drop for SharedReservation {
    fn drop(&mut self) {
        let charged = match self.charge {
            Charge::Confirmed(usage, cost) => {
                Reservation { tokens: usage.input.saturating_add(usage.output), cost }
            }
            Charge::Unconfirmed => self.reserved,
            Charge::Void => Reservation { tokens: 0, cost: None },
        };
        let mut balance = self.shared_limits.balance();
        balance.reserved = balance.reserved - self.reserved.amount();
        balance.spent = balance.spent + charged.amount();
        self.shared_limits.changed.notify_one();
    }
}
