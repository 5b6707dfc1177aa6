//! Kernels for tests of ordering and launching.

use std::time::Duration;

use super::{Fault, Kernel, Launch};

pub fn find(name: &str) -> Option<Kernel> {
    Some(match name {
        "spin" => Kernel { params: &[8], run: spin },
        "add_one" => Kernel { params: &[8, 8], run: add_one },
        _ => return None,
    })
}

/// `spin(u64 nanoseconds)`
fn spin(launch: &mut Launch) -> Result<(), Fault> {
    launch.take_time(Duration::from_nanos(launch.arg(0)));
    Ok(())
}

/// `add_one(float* data, u64 n)`, with one thread for each element.
fn add_one(launch: &mut Launch) -> Result<(), Fault> {
    let (data, n) = (launch.arg(0), launch.arg::<u64>(1).min(launch.threads()));
    let mut values = launch.read::<f32>(data, n as usize)?;
    values.iter_mut().for_each(|value| *value += 1.0);
    launch.write(data, &values)
}
