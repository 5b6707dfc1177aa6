//! Twins of the kernels in `src/kernels/cuda/arithmetic.cu`.

use half::{bf16, f16};

use super::walk::{WALK_BYTES, Walk};
use super::{Fault, Kernel, Launch};

trait Scalar: Copy + Into<f64> {
    fn round(value: f64) -> Self;
}

macro_rules! scalars {
    ($($type:ty => $round:expr),+) => {$(
        impl Scalar for $type {
            fn round(value: f64) -> Self {
                $round(value)
            }
        }
    )+};
}

scalars!(f16 => f16::from_f64, bf16 => bf16::from_f64, f32 => |value| value as f32, f64 => f64::from);

pub fn find(name: &str) -> Option<Kernel> {
    fn of<S: Scalar>(verb: &str) -> Option<Kernel> {
        Some(match verb.split('_').next()? {
            "multiply" => Kernel { params: &[8, 8, 8, 8, 8, WALK_BYTES], run: multiply::<S> },
            "hermitian" => Kernel { params: &[8, WALK_BYTES], run: hermitian::<S> },
            "random" => Kernel { params: &[8; 3], run: random::<S> },
            "difference" => Kernel { params: &[8; 4], run: difference::<S> },
            _ => return None,
        })
    }
    if name == "cuguard_pass" {
        // Its shape is compiled in, so no twin can follow it: the crate's own check must reject it.
        return Some(Kernel { params: &[8; 4], run: |_| Ok(()) });
    }
    match name.strip_prefix("cuguard_")?.rsplit_once('_')? {
        (verb, "f16") => of::<f16>(verb),
        (verb, "bf16") => of::<bf16>(verb),
        (verb, "f32") => of::<f32>(verb),
        (verb, "f64") => of::<f64>(verb),
        _ => None,
    }
}

/// Element `index` of an array of vectors of `lanes`, which the device loads in one aligned access.
fn vector_at<S>(base: u64, index: u64, lanes: usize) -> Result<u64, Fault> {
    let bytes = (lanes * size_of::<S>()) as u64;
    if base.is_multiple_of(bytes) { Ok(base + index * bytes) } else { Err(Fault::Misaligned) }
}

fn load<S: Scalar>(launch: &mut Launch, address: u64, count: usize) -> Result<Vec<f64>, Fault> {
    Ok(launch.read::<S>(address, count)?.into_iter().map(Into::into).collect())
}

fn store<S: Scalar>(
    launch: &mut Launch,
    address: u64,
    values: impl IntoIterator<Item = f64>,
) -> Result<(), Fault> {
    launch.write(address, &values.into_iter().map(S::round).collect::<Vec<_>>())
}

fn multiply<S: Scalar>(launch: &mut Launch) -> Result<(), Fault> {
    let numbers: Vec<usize> =
        launch.name().split('_').filter_map(|part| part.parse().ok()).collect();
    let (lanes, parts, walk) = (numbers[0], numbers[1], launch.arg::<Walk>(5));
    let ([to, from, factor], scales) =
        ([0, 1, 2].map(|i| launch.arg::<u64>(i)), [3, 4].map(|i| launch.arg::<f64>(i)));
    for index in walk.indices(launch, (lanes * size_of::<S>()) as u64) {
        let [source, target, weight] = walk.coordinates(index).fold([0; 3], |at, (dim, i)| {
            [at[0] + i * dim.from, at[1] + i * dim.to, at[2] + i * dim.extra]
        });
        let x = load::<S>(launch, vector_at::<S>(from, source, lanes)?, lanes)?;
        let count = lanes / 2 * parts;
        let by = if parts == 0 {
            Vec::new()
        } else {
            load::<S>(launch, vector_at::<S>(factor, weight, count)?, count)?
        };
        let product = |l: usize| match parts {
            0 => x[l],
            1 => x[l] * by[l / 2],
            _ => x[l] * by[l & !1] + [-1.0, 1.0][l % 2] * x[l ^ 1] * by[l | 1],
        };
        store::<S>(
            launch,
            vector_at::<S>(to, target, lanes)?,
            (0..lanes).map(|l| product(l) * scales[l % 2]),
        )?;
    }
    Ok(())
}

fn hermitian<S: Scalar>(launch: &mut Launch) -> Result<(), Fault> {
    let (data, walk): (u64, Walk) = (launch.arg(0), launch.arg(1));
    for index in 0..walk.pieces.count {
        let (here, mirror) = walk.coordinates(index).fold((0, 0), |(here, mirror), (dim, i)| {
            (
                here + i * dim.to,
                mirror + if dim.extra > 0 { (dim.len - i) % dim.len } else { i } * dim.to,
            )
        });
        let (here, mirror) = (vector_at::<S>(data, here, 2)?, vector_at::<S>(data, mirror, 2)?);
        let (a, b) = (load::<S>(launch, here, 2)?, load::<S>(launch, mirror, 2)?);
        let (re, im) = ((a[0] + b[0]) / 2.0, (a[1] - b[1]) / 2.0);
        store::<S>(launch, mirror, [re, -im])?;
        store::<S>(launch, here, [re, im])?;
    }
    Ok(())
}

/// Any values will do that depend only on the seed.
fn random<S: Scalar>(launch: &mut Launch) -> Result<(), Fault> {
    let [to, count, seed] = [0, 1, 2].map(|i| launch.arg::<u64>(i));
    store::<S>(launch, to, (0..count).map(|i| ((i * i + seed) as f64).sin()))
}

fn difference<S: Scalar>(launch: &mut Launch) -> Result<(), Fault> {
    let [to, actual, expected, count] = [0, 1, 2, 3].map(|i| launch.arg::<u64>(i));
    let (actual, expected) =
        (load::<S>(launch, actual, count as usize)?, load::<S>(launch, expected, count as usize)?);
    let mut sums = vec![[0.0; 2]; launch.threads() as usize];
    for (actual, expected) in actual.iter().zip(expected) {
        sums[0] = [sums[0][0] + (actual - expected).powi(2), sums[0][1] + expected.powi(2)];
    }
    launch.write(to, &sums)
}
