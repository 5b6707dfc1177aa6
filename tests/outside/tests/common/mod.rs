use cuguard::{Context, Library, Result};
use cuguard_sim::Control;

pub fn simulated_gpu() -> Result<(Context, Control)> {
    for library in [Library::Driver, Library::Cufft, Library::Nccl] {
        // SAFETY: the simulator has the entry points of all three.
        unsafe { library.set_path(cuguard_sim::library_path()) }?;
    }
    Ok((Context::primary(0)?, Control::open()))
}
