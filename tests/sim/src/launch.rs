//! Launch validation and occupancy.

use crate::device::{GPU, MAX_BLOCK, MAX_GRID};
use crate::module::Function;
use crate::ptr::Ptr;
use crate::state::{Id, Sim};
use crate::status::{
    COOPERATIVE_LAUNCH_TOO_LARGE, INVALID_CLUSTER_SIZE, INVALID_VALUE, NOT_SUPPORTED, Status,
    require,
};
use crate::twin::Call;

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;

/// `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    shape: Shape,
    stream: Id,
    attributes: Ptr<Attribute>,
    attribute_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
}

/// `CUlaunchAttribute`: an id, padding and a union, in words. Only those in use are initialised.
type Attribute = [u32; 18];

fn volume(dims: [u32; 3]) -> u64 {
    dims.iter().fold(1, |volume, &dim| volume.saturating_mul(dim.into()))
}

fn blocks_per_sm(function: &Function, threads: u32, shared: usize) -> u32 {
    if threads > function.entry.max_threads || shared > function.max_dynamic_shared as usize {
        return 0;
    }
    let shared = shared as u32 + function.entry.static_shared + GPU.shared_reserved;
    let by_threads = GPU.threads_per_sm / threads.next_multiple_of(32);
    by_threads.min(GPU.shared_per_sm / shared.max(1)).min(GPU.blocks_per_sm)
}

impl Shape {
    fn check(&self, function: &Function) -> Status {
        let fits = |dims: [u32; 3], max: [u32; 3]| (0..3).all(|i| (1..=max[i]).contains(&dims[i]));
        require(fits(self.grid, MAX_GRID) && fits(self.block, MAX_BLOCK))?;
        require(volume(self.block) <= function.entry.max_threads.into())?;
        require(self.shared <= function.max_dynamic_shared)
    }

    fn check_attribute(&self, function: &Function, attribute: Ptr<u32>) -> Status {
        let value = attribute.at(2);
        match attribute.get()? {
            COOPERATIVE if value.get()? != 0 => {
                let per_sm =
                    blocks_per_sm(function, volume(self.block) as u32, self.shared as usize);
                if volume(self.grid) > (GPU.sms * per_sm).into() {
                    return Err(COOPERATIVE_LAUNCH_TOO_LARGE);
                }
            }
            CLUSTER_DIMENSION if !GPU.has_clusters() => return Err(NOT_SUPPORTED),
            CLUSTER_DIMENSION => {
                let cluster: [u32; 3] = value.cast().get()?;
                let divides = (0..3).all(|i| self.grid[i].is_multiple_of(cluster[i]));
                if !divides || volume(cluster) > if function.large_clusters { 16 } else { 8 } {
                    return Err(INVALID_CLUSTER_SIZE);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Sim {
    fn launch(
        &mut self,
        id: Id,
        shape: Shape,
        stream: Id,
        params: Ptr<Ptr<u8>>,
        extra: usize,
    ) -> Status {
        if extra != 0 {
            return Err(self.refuse(NOT_SUPPORTED, "packed arguments are not simulated"));
        }
        let device = self.current()?.device;
        let function = self.function(id)?;
        let (module, name) = (function.module, function.name.to_str().unwrap_or_default());
        let sizes = function.entry.params.iter().map(|param| param.len());
        let Some(twin) = function.twin else {
            return Err(self.refuse(NOT_SUPPORTED, format!("kernel `{name}` has no host twin")));
        };
        if !sizes.eq(twin.params.iter().copied()) {
            let text = format!("`{name}` takes {:?}, unlike its host twin", function.entry.params);
            return Err(self.refuse(INVALID_VALUE, text));
        }
        let args = twin.params.iter().enumerate().map(|(i, &size)| params.at(i).get()?.read(size));
        let args = args.collect::<Status<_>>()?;
        let call = Call { name, twin, module, device, grid: shape.grid, block: shape.block, args };
        self.submit(stream, move |sim, op| call.run(sim, op))
    }
}

entries!(
    #[needs(Context)]
    fn cuLaunchKernel(
        sim: &mut Sim,
        function: Id,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Id,
        params: Ptr<Ptr<u8>>,
        extra: usize,
    ) -> Status {
        let shape =
            Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared };
        shape.check(sim.function(function)?)?;
        sim.launch(function, shape, stream, params, extra)
    }

    #[needs(Context)]
    fn cuLaunchKernelEx(
        sim: &mut Sim,
        config: Ptr<Config>,
        id: Id,
        params: Ptr<Ptr<u8>>,
        extra: usize,
    ) -> Status {
        let (config, function) = (config.get()?, sim.function(id)?);
        config.shape.check(function)?;
        for index in 0..config.attribute_count as usize {
            config.shape.check_attribute(function, config.attributes.at(index).cast())?;
        }
        sim.launch(id, config.shape, config.stream, params, extra)
    }

    #[needs(Context)]
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        sim: &mut Sim,
        out: Ptr<u32>,
        function: Id,
        threads: i32,
        shared: usize,
    ) -> Status {
        require(threads > 0)?;
        out.set(blocks_per_sm(sim.function(function)?, threads as u32, shared))
    }

    #[needs(Context)]
    fn cuOccupancyMaxPotentialBlockSize(
        sim: &mut Sim,
        grid: Ptr<u32>,
        block: Ptr<u32>,
        function: Id,
        shared_for: Option<extern "C" fn(i32) -> usize>,
        shared: usize,
        limit: i32,
    ) -> Status {
        require(limit >= 0)?;
        let function = sim.function(function)?;
        let most = function.entry.max_threads.min(if limit == 0 { u32::MAX } else { limit as u32 });
        let choices = (32..most).step_by(32).chain([most]).map(|threads| {
            let shared = shared_for.map_or(shared, |shared_for| shared_for(threads as i32));
            (blocks_per_sm(function, threads, shared), threads)
        });
        let best = choices.filter(|&(blocks, _)| blocks > 0).max_by_key(|(b, threads)| b * threads);
        let (blocks, threads) = best.unwrap_or_default();
        grid.set(blocks * GPU.sms)?;
        block.set(threads)
    }
);
