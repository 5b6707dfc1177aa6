//! Runs the solver in several processes, each with a slab of the grid.

use crate::common;
use crate::solver::{N, Part, Solver, Space, Spectrum};
use cuguard::distributed::{Combine, Communicator, DistributedPlan};
use cuguard::fft::Real;
use cuguard::{Context, Device, DeviceBuffer, Result, Stream};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const USAGE: &str = "usage: taylor_green --ranks COUNT [--rank RANK --id FILE], with 1 to 32 ranks";
const PATIENCE: Duration = Duration::from_secs(60);

impl Space for DistributedPlan<Real<f64>> {
    fn parts(&self) -> [Part; 2] {
        let three = |numbers: &[usize]| std::array::from_fn(|axis| numbers[axis]);
        [self.signal_slab(), self.spectrum_slab()]
            .map(|slab| Part { offsets: three(slab.offsets()), shape: three(slab.shape()) })
    }

    fn forward(
        &self,
        stream: &Stream,
        field: &DeviceBuffer<f64>,
        spectrum: &mut Spectrum,
    ) -> Result<()> {
        let [points, modes] = self.parts().map(Part::len);
        (field.as_slice().chunks(points)?.zip(spectrum.as_mut_slice().chunks_mut(modes)?))
            .try_for_each(|(from, to)| self.forward(stream, from, to))
    }

    fn inverse(
        &self,
        stream: &Stream,
        spectrum: &mut Spectrum,
        field: &mut DeviceBuffer<f64>,
    ) -> Result<()> {
        let [points, modes] = self.parts().map(Part::len);
        (spectrum.as_mut_slice().chunks_mut(modes)?.zip(field.as_mut_slice().chunks_mut(points)?))
            .try_for_each(|(from, to)| self.inverse(stream, from, to))
    }

    fn complete(&self, stream: &Stream, sums: &mut DeviceBuffer<f64>) -> Result<()> {
        self.communicator().all_reduce(stream, sums, Combine::Sum)
    }
}

pub fn run() -> common::Result {
    let number = |text: &OsString| text.to_str().and_then(|it| it.parse().ok()).ok_or(USAGE);
    let arguments = Vec::from_iter(std::env::args_os().skip(2));
    let count = arguments.first().and_then(|it| number(it).ok()).filter(|it| (1..=N).contains(it));
    match (count, arguments.get(1..)) {
        (Some(count), Some([])) => start_all(count),
        (Some(count), Some([a, rank, b, file]))
            if a == "--rank" && b == "--id" && number(rank)? < count =>
        {
            run_rank(number(rank)?, count, file.as_ref())
        }
        _ => Err(USAGE.into()),
    }
}

fn start_all(count: usize) -> common::Result {
    println!("device: {}", common::open_context()?.device().name()?);
    let (folder, shares_a_gpu) = (tempfile::tempdir()?, count > Device::count()?);
    let start = |rank: usize| {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--ranks", &count.to_string(), "--rank", &rank.to_string(), "--id"]);
        // NCCL lets ranks share a GPU only if it takes them for separate machines.
        if shares_a_gpu {
            command.env("NCCL_HOSTID", format!("rank-{rank}"));
            command.envs([("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1")]);
        }
        command.arg(folder.path().join("id")).spawn()
    };
    let statuses =
        Vec::from_iter(Vec::from_iter((0..count).map(start)).into_iter().map(|it| it?.wait()));
    for (rank, status) in statuses.into_iter().enumerate() {
        if !status?.success() {
            return Err(format!("rank {rank} failed").into());
        }
    }
    Ok(())
}

/// Rank 0 writes the file, under another name until it is whole, and the others wait for it.
fn share_id(context: &Context, rank: usize, file: &Path) -> common::Result<Vec<u8>> {
    if rank == 0 {
        let draft = tempfile::NamedTempFile::new_in(file.parent().ok_or("it names no file")?)?;
        std::fs::write(&draft, Communicator::new_id(context)?)?;
        draft.persist_noclobber(file)?;
    }
    let start = Instant::now();
    while !file.exists() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(std::fs::read(file)?)
}

fn run_rank(rank: usize, count: usize, file: &Path) -> common::Result {
    common::find_driver()?;
    let context = Context::primary(rank % Device::count()?.max(1))?;
    let id = share_id(&context, rank, file)
        .map_err(|error| format!("cannot share an id through {}: {error}", file.display()))?;
    let world = Communicator::builder(&id, rank, count).timeout(PATIENCE).build(&context)?;
    let (plan, stream) =
        (DistributedPlan::builder(&[N; 3]).transposed().build(&world)?, context.new_stream()?);
    let result = Solver::new(&stream, plan)?.solve(&stream)?;
    if rank == 0 { crate::report(&[(&format!("{count} ranks"), result)]) } else { Ok(()) }
}
