//! Checks a launch, then submits it.

use super::values::Values;
use super::{Function, KernelArgs, LaunchConfig, RawFunction};
use crate::driver::{DeviceAttribute, Stream};
use crate::error::{Result, ensure, error};
use crate::raw::{Access, Callee, Claim, ClaimSet, Current, Queue};
use crate::sys::bindings::*;
use std::ffi::c_void;
use std::panic::Location;
use std::ptr::null_mut;

impl Function {
    /// Enqueues the kernel on `stream`, after the work that its buffers depend on.
    ///
    /// The contexts, the number and sizes of the arguments, and the configuration are checked
    /// first. An empty grid launches nothing.
    ///
    /// ```
    /// # use cuguard::*; cuguard_doctest::start!(context, stream);
    /// # let ptx = cuguard_doctest::PTX;
    /// // __global__ void gain(float* data, size_t count, float factor)
    /// let gain = context.load_ptx(ptx)?.function("gain")?;
    /// let (count, mut data) = (1000, stream.upload(&[1.0f32; 1000])?);
    /// unsafe { gain.launch(&stream, LaunchConfig::for_elements(count), (&mut data, count, 0.5f32)) }?;
    /// assert_eq!(stream.download(&data)?, [0.5; 1000]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// One buffer cannot be both written and read through two arguments: that does not compile.
    ///
    /// # Errors
    /// It fails with `ErrorKind::WrongContext` if the kernel or an argument is not of the stream's
    /// context, and with `Unsupported` for clusters on a device without them. It fails with
    /// `InvalidArgument` if the number or sizes of the arguments are wrong, the grid, block or shared
    /// memory is outside the kernel's or the device's limits, a cluster does not divide the grid, or a
    /// cooperative grid cannot be resident all at once.
    ///
    /// A launch that takes a texture, a tensor map or a module's global can also fail
    /// [as a replay does](crate::Graph::replay) while that memory is lent out.
    ///
    /// # Safety
    /// With this configuration and these arguments, the kernel must:
    /// - take parameters of these types (only their sizes can be checked);
    /// - stay inside the buffers and slices that it is given, and not race with itself;
    /// - only read what is passed by `&` or as a [`DeviceSlice`](crate::DeviceSlice): `&` promises
    ///   read-only, and other streams may be reading too;
    /// - not write through a tensor map from [`build`](crate::TensorMapBuilder::build), nor write
    ///   memory that it also reads through a texture;
    /// - touch other buffers and module globals only if they are declared with
    ///   [`Indirect`](crate::Indirect).
    #[inline]
    #[track_caller]
    pub unsafe fn launch<'a>(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        args: impl KernelArgs<'a>,
    ) -> Result<()> {
        let (values, claims) = args.into_all_launch_parts();
        let claims = claims.and(Claim::new(&self.kernel.module, Access::Keep));
        // A kernel with a large stack makes the driver allocate local memory.
        let launched = self.context().retry_after_trim(
            None,
            // SAFETY: passed on to the caller.
            || unsafe { self.submit(stream, &config, &values, &claims) },
        );
        match launched.map_err(|error| error.during(format_args!("launch `{}`", self.name())))? {
            true => stream.raw.launched(&self.kernel.name, Location::caller()),
            false => Ok(()),
        }
    }

    /// Returns whether there was anything to launch.
    ///
    /// # Safety
    /// As for [`Self::launch`]. `claims` must include the module.
    #[inline(always)]
    unsafe fn submit<'a>(
        &self,
        stream: &Stream,
        config: &LaunchConfig,
        values: &impl Values,
        claims: &impl ClaimSet<'a>,
    ) -> Result<bool> {
        let (kernel, raw) = (&*self.kernel, &stream.raw);
        let remedy = "load the module there too, or launch it through a `Program`";
        self.context().raw().check_stream("it", &raw.context, remedy)?;
        values.check(&kernel.parameter_sizes)?;
        claims.try_for_each(|claim| claim.check_context("a buffer argument", raw))?;
        if config.grid().contains(&0) && !config.block().contains(&0) {
            return crate::sys::fork::check().map(|()| false);
        }
        config.check(self.context().limits())?;
        let threads = config.block().iter().product();
        self.check_threads(threads)?;
        self.allow_shared_memory(config.shared_memory)?;
        if config.cooperative || config.cluster.is_some() {
            self.check_special(config, threads)?;
        }

        raw.submit_to(
            Callee::Driver,
            claims,
            #[inline(always)]
            |current| {
                // SAFETY: the arguments match the parameters, their buffers are claimed, and the caller
                // vouches for the device code.
                values.with_addresses(
                    #[inline(always)]
                    |addresses| unsafe { kernel.enqueue(current, raw, config, addresses) },
                )
            },
        )?;
        Ok(true)
    }

    #[cold]
    fn check_special(&self, config: &LaunchConfig, threads: usize) -> Result<()> {
        let device = self.context().device();
        if config.cluster.is_some() && device.attribute(DeviceAttribute::CLUSTER_LAUNCH)? == 0 {
            return Err(error!(Unsupported, "clusters need compute capability 9.0 or later"));
        }
        if config.cooperative {
            let most = self.blocks_per_multiprocessor(threads, config.shared_memory)?
                * self.context().limits().multiprocessors;
            let blocks: usize = config.grid().iter().product();
            ensure!(
                blocks <= most,
                "a cooperative grid must be resident all at once, and only {most} of its {blocks} blocks fit"
            );
        }
        Ok(())
    }
}

impl RawFunction {
    /// # Safety
    /// `config` must be within the device's limits and not empty, `arguments` must match the
    /// parameters, and the submission must claim the module and all that the kernel touches.
    #[inline(always)]
    pub(crate) unsafe fn enqueue(
        &self,
        current: &Current,
        stream: &Queue,
        config: &LaunchConfig,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let narrow = |sizes: [usize; 3]| sizes.map(|size| size as u32);
        let ([gx, gy, gz], [bx, by, bz]) = (narrow(config.grid()), narrow(config.block()));
        let mut launch = CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: config.shared_memory as u32,
            hStream: stream.handle.0,
            attrs: null_mut(),
            numAttrs: 0,
        };
        let mut attributes;
        if config.cooperative || config.cluster.is_some() {
            attributes = [CUlaunchAttribute::default(); 2];
            attributes[0].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attributes[0].value.cooperative = config.cooperative.into();
            let [x, y, z] = narrow(config.cluster.unwrap_or_default());
            attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            attributes[1].value.clusterDim = CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
            launch.attrs = attributes.as_mut_ptr();
            launch.numAttrs = 1 + u32::from(config.cluster.is_some());
        } else if config.starts_early {
            attributes = [CUlaunchAttribute::default(); 2];
            attributes[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            attributes[0].value.programmaticStreamSerializationAllowed = 1;
            (launch.attrs, launch.numAttrs) = (attributes.as_mut_ptr(), 1);
        }
        // SAFETY: passed on to the caller; the attributes outlive the call.
        current.call_in_place("cuLaunchKernelEx", |calls| unsafe {
            (calls.cuLaunchKernelEx)(&launch, self.handle.0, arguments.as_mut_ptr(), null_mut())
        })
    }
}
