//! How busy a loop is: the share of the recent past that it did not spend asleep.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// What happened this long ago counts about a third as much as the present.
const MEMORY: Duration = Duration::from_millis(250);

/// Written by a loop and read by the balancer. Clones share one measurement.
#[derive(Clone, Debug)]
pub struct LoadMeter(Option<Arc<Mutex<Load>>>);

/// The load when the loop last fell asleep or woke. The balancer works out the present load from
/// this, because a loop that is asleep or stuck cannot report.
#[derive(Clone, Copy, Debug)]
struct Load {
    busy_fraction: f64,
    as_of: Instant,
    busy_since_then: bool,
}

impl LoadMeter {
    /// A meter that measures.
    pub fn on() -> Self {
        let load = Load { busy_fraction: 0.0, as_of: Instant::now(), busy_since_then: false };
        Self(Some(Arc::new(Mutex::new(load))))
    }

    /// A meter that costs nothing and always reads zero.
    pub fn off() -> Self {
        Self(None)
    }

    /// Calls `sleep`, and counts the time that it takes as idle.
    pub fn while_asleep<T>(&self, sleep: impl FnOnce() -> T) -> T {
        self.set_busy(false);
        let result = sleep();
        self.set_busy(true);
        result
    }

    /// From 0 for idle to 1 for never asleep.
    pub fn busy_fraction(&self) -> f64 {
        match &self.0 {
            Some(load) => load.lock().unwrap().busy_fraction_at(Instant::now()),
            None => 0.0,
        }
    }

    fn set_busy(&self, busy: bool) {
        if let Some(load) = &self.0 {
            let (mut load, now) = (load.lock().unwrap(), Instant::now());
            *load = Load {
                busy_fraction: load.busy_fraction_at(now),
                as_of: now,
                busy_since_then: busy,
            };
        }
    }
}

impl Load {
    /// An exponential moving average, which drifts towards 1 while busy and 0 while asleep.
    fn busy_fraction_at(&self, now: Instant) -> f64 {
        let target = f64::from(self.busy_since_then);
        let remembered = (-(now - self.as_of).div_duration_f64(MEMORY)).exp();
        target + (self.busy_fraction - target) * remembered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_rises_while_stuck_and_fades_while_asleep_with_no_report() {
        let as_of = Instant::now();
        let stuck = Load { busy_fraction: 0.0, as_of, busy_since_then: true };
        let asleep = Load { busy_fraction: 1.0, as_of, busy_since_then: false };
        assert_eq!(stuck.busy_fraction_at(as_of), 0.0);
        assert!(stuck.busy_fraction_at(as_of + 3 * MEMORY) > 0.95);
        assert!(asleep.busy_fraction_at(as_of + 3 * MEMORY) < 0.05);
    }
}
