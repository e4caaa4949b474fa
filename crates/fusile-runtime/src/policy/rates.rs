//! How fast a machine computes, moves bytes and wakes threads.

/// The working sets, in bytes, at which bandwidth is known. Between them it is interpolated.
pub const WORKING_SETS: [usize; 6] = [16 << 10, 192 << 10, 1 << 20, 6 << 20, 24 << 20, 96 << 20];

/// What calibration measures. Times are in nanoseconds, and bandwidths in bytes a nanosecond.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub cycle: f64,
    /// What sharing a loop adds to its time, if the workers are spinning.
    pub spinning_wake: f64,
    /// How long a parked worker takes to start.
    pub parked_wake: f64,
    /// Of one thread, for each of the [`WORKING_SETS`].
    pub bandwidth: [f64; 6],
    /// Of all threads together, from main memory.
    pub memory_bandwidth: f64,
}

impl Rates {
    /// Those of an ordinary machine with `workers` cores.
    pub fn usual(workers: usize) -> Rates {
        Rates {
            cycle: 0.3,
            spinning_wake: 1000.0,
            parked_wake: 30_000.0,
            bandwidth: [120.0, 70.0, 50.0, 40.0, 25.0, 18.0],
            memory_bandwidth: 18.0 * (workers as f64).powf(0.6),
        }
    }

    /// One thread's bandwidth.
    pub fn of_one(&self, working_set: f64) -> f64 {
        let Some(above) = WORKING_SETS.iter().position(|&size| working_set <= size as f64) else {
            return self.bandwidth[WORKING_SETS.len() - 1];
        };
        let Some(below) = above.checked_sub(1) else { return self.bandwidth[0] };
        let [low, high] = [below, above].map(|level| WORKING_SETS[level] as f64);
        let along = (working_set - low) / (high - low);
        1.0 / ((1.0 - along) / self.bandwidth[below] + along / self.bandwidth[above])
    }
}
