//! What the planner knows of a GPU.

/// The limits and speeds that differ between GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hardware {
    pub shared_per_block: usize,
    pub shared_per_multiprocessor: usize,
    pub threads_per_multiprocessor: usize,
    pub multiprocessors: usize,
    /// Of the second level, which all of them share.
    pub cache_bytes: usize,
    pub rates: Rates,
}

/// How arithmetic compares with memory. The benchmark's `--refit` measures these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rates {
    /// In the time that a copy takes for a complex `f32`, its multiprocessor can run this many instructions on it.
    pub instructions_in_a_copy: usize,
    /// How many times as long as in `f32` the arithmetic on a byte takes in `f64`.
    pub f64_slowdown: usize,
    /// Whether they, and the model's other constants, were measured on such a GPU.
    pub is_fitted: bool,
}

/// What a device says of its speed.
pub(crate) struct Reported {
    /// Such as 86.
    pub architecture: u32,
    pub multiprocessors: usize,
    pub clock_khz: usize,
    pub memory_clock_khz: usize,
    pub memory_bus_bits: usize,
    pub f32_to_f64_ratio: usize,
}

impl Rates {
    pub const HOPPER: Self = Self { instructions_in_a_copy: 115, f64_slowdown: 1, is_fitted: true };

    pub fn of(device: Reported) -> Self {
        let lanes = match device.architecture {
            90 => return Self::HOPPER,
            60 | 70..=80 => 64,
            _ => 128,
        };
        // Memory moves twice in a cycle, and a copy moves each of an element's 64 bits twice.
        let elements = device.memory_clock_khz * device.memory_bus_bits / 64;
        let instructions = lanes * device.multiprocessors * device.clock_khz;
        Self {
            instructions_in_a_copy: (instructions / elements.max(1)).clamp(50, 2000),
            f64_slowdown: (device.f32_to_f64_ratio / 2).max(1),
            is_fitted: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_follow_what_a_device_reports() {
        let of = |architecture,
                  multiprocessors,
                  [clock, memory]: [usize; 2],
                  memory_bus_bits,
                  f32_to_f64_ratio| {
            let [clock_khz, memory_clock_khz] = [clock, memory].map(|it| 1000 * it);
            let rates = Rates::of(Reported {
                architecture,
                multiprocessors,
                clock_khz,
                memory_clock_khz,
                memory_bus_bits,
                f32_to_f64_ratio,
            });
            (rates.instructions_in_a_copy, rates.f64_slowdown, rates.is_fitted)
        };
        // An H200 by another name comes out near the fitted rates.
        assert_eq!(of(91, 132, [1980, 3201], 6016, 2), (111, 1, false));
        assert_eq!(of(90, 132, [1980, 3201], 6016, 2), (115, 1, true));
        assert_eq!(of(86, 82, [1695, 9751], 384, 64), (304, 32, false));
        assert_eq!(of(75, 40, [1590, 5001], 256, 32), (203, 16, false));
    }
}
