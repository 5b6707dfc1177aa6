//! Twins of the kernels that `tests/gpu` launches.

use std::time::Duration;

use super::{Fault, Kernel, Launch};

pub fn find(name: &str) -> Option<Kernel> {
    Some(match name {
        "spin" => Kernel { params: &[8], run: spin },
        "add_one" => Kernel { params: &[8, 8], run: add_one },
        "scale_by" => Kernel { params: &[8, 8, 4], run: scale_by },
        "mix" => Kernel { params: &[8, 8, 8, 4], run: mix },
        "sum" => Kernel { params: &[8; 3], run: sum },
        "write_far_away" => Kernel { params: &[8], run: write_far_away },
        "follow_order" => Kernel { params: &[16], run: follow_order },
        "reverse_through_shared" => Kernel { params: &[8, 4], run: reverse_through_shared },
        "add_row" => Kernel { params: &[8; 4], run: add_row },
        _ => return None,
    })
}

/// `spin(u64 nanoseconds)`
fn spin(launch: &mut Launch) -> Result<(), Fault> {
    launch.take_time(Duration::from_nanos(launch.arg(0)));
    Ok(())
}

/// The elements that have a thread, of the count in argument `index`.
fn covered(launch: &Launch, index: usize) -> usize {
    launch.arg::<u64>(index).min(launch.threads()) as usize
}

fn update<T: Copy>(
    launch: &mut Launch,
    count: usize,
    change: impl Fn(usize, T) -> T,
) -> Result<(), Fault> {
    let values = launch.read(launch.arg(0), count)?.into_iter().enumerate();
    launch.write(launch.arg(0), &values.map(|(i, value)| change(i, value)).collect::<Vec<_>>())
}

fn add_one(launch: &mut Launch) -> Result<(), Fault> {
    update(launch, covered(launch, 1), |_, value: f32| value + 1.0)
}

fn scale_by(launch: &mut Launch) -> Result<(), Fault> {
    let factor: f32 = launch.arg(2);
    update(launch, covered(launch, 1), |_, value: f32| value * factor)
}

fn mix(launch: &mut Launch) -> Result<(), Fault> {
    let (source, count, salt): (u64, _, u32) = (launch.arg(1), covered(launch, 2), launch.arg(3));
    let source = if source == 0 { vec![0; count] } else { launch.read(source, count)? };
    update(launch, count, |i, value: u32| {
        value.wrapping_mul(3).wrapping_add(source[i]).wrapping_add(salt)
    })
}

fn sum(launch: &mut Launch) -> Result<(), Fault> {
    let added: f32 = launch.read::<f32>(launch.arg(1), covered(launch, 2))?.iter().sum();
    update(launch, 1, |_, total: f32| total + added)
}

fn write_far_away(launch: &mut Launch) -> Result<(), Fault> {
    launch.write(launch.arg::<u64>(0) + (4 << 36), &[1.0f32])
}

fn follow_order(launch: &mut Launch) -> Result<(), Fault> {
    let [low, high, index, value]: [u32; 4] = launch.arg(0);
    let offset = 4 * u64::from(index);
    let entry = launch.global("table").and_then(|table| launch.read::<u32>(table + offset, 1))?[0];
    launch.write((u64::from(high) << 32 | u64::from(low)) + offset, &[value + entry])
}

fn reverse_through_shared(launch: &mut Launch) -> Result<(), Fault> {
    let mut values = launch.read::<u32>(launch.arg(0), launch.arg::<u32>(1) as usize)?;
    values.reverse();
    launch.write(launch.arg(0), &values)
}

fn add_row(launch: &mut Launch) -> Result<(), Fault> {
    let [rows, columns] = [2, 3].map(|index| launch.arg::<u64>(index) as usize);
    let row = launch.read::<f32>(launch.arg(1), columns)?;
    update(launch, rows * columns, |i, value: f32| value + row[i % columns])
}
