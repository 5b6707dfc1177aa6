//! Compiles the user's callbacks.

use crate::driver::Context;
use crate::engine::callback::Callback;
use crate::engine::hook::{HookCode, LtoCallback, PROBE_GAIN};
use crate::engine::recipe::UserHook;
use crate::error::{Result, c_string, ensure};
use crate::exec::LaunchConfig;
use crate::kernels::{Launch, Numbers};
use crate::memory::Allocation;
use crate::nvrtc::{Compiled, Source, Target, is_identifier, known_arch};
use crate::raw::Access;
use crate::shape::{Dim, Dims, Format};
use crate::sys::check_callback_libraries;
use std::sync::Arc;

/// The file that the compiler blames for a wrong signature.
const SIGNATURE_CHECK: &str = "cuguard-signature-check";

fn element_type(format: Format, complex: bool) -> String {
    format!(
        "{}{}",
        if format == Format::F64 { "double" } else { "float" },
        if complex { "2" } else { "" }
    )
}

fn lto_target(context: &Context) -> Result<Target> {
    check_callback_libraries()?;
    Ok(Target::LtoIr(known_arch(context.device())?))
}

impl HookCode for Callback {
    fn check(&self, context: &Context) -> Result<()> {
        ensure!(
            is_identifier(&self.function),
            "the callback's name {:?} is not an identifier",
            self.function
        );
        self.data
            .iter()
            .try_for_each(|(data, _)| data.region().hold("a callback", context.raw()).map(drop))
    }

    fn data(&self) -> Option<(&Allocation, Access)> {
        self.data.as_ref().map(|(memory, access)| (memory, *access))
    }

    fn for_cufft(&self, context: &Context, hook: UserHook) -> Result<LtoCallback> {
        let code = self.compile_checked(hook, |source| source.compile(lto_target(context)?))?;
        Ok(LtoCallback {
            code: code.as_bytes().into(),
            name: c_string(&self.function, "the name")?,
            stores: hook.stores,
            data: self.data.as_ref().map_or(0, |(data, _)| data.address),
        })
    }

    fn as_kernel(&self, context: &Context, hook: UserHook, dims: &Dims) -> Result<Launch> {
        let term = |inner: &mut usize, dim: &Dim| {
            let inner = std::mem::replace(inner, *inner * dim.len);
            Some(format!(" + cuguard_index / {inner}ull % {}ull * {}ull", dim.len, dim.to))
        };
        let code = self.compile_checked(hook, |source| {
            (source.followed_by(include_str!("user_hook.cu")))
                .define("CUGUARD_COUNT", format_args!("{}ull", dims.count()))
                .define(
                    "CUGUARD_OFFSET",
                    format_args!("0{}", dims.0.iter().scan(1, term).collect::<String>()),
                )
                .define("CUGUARD_STORES", u8::from(hook.stores))
                .define("CUGUARD_ELEMENT", element_type(hook.format, hook.complex))
                .define("CUGUARD_FUNCTION", &self.function)
                .compile_for(context.device())
        })?;
        let kernel = context.load(&code)?.function("cuguard_user_hook")?.kernel;
        Ok(Launch::new(kernel, LaunchConfig::for_elements(dims.count()), Numbers::default()))
    }

    fn probe(&self, hook: UserHook) -> Arc<dyn HookCode> {
        let name = if hook.stores { "cuguard_store" } else { "cuguard_load" };
        let source = Source::new("probe.cu", include_str!("probe.cu"))
            .define("NAME", name)
            .define("GAIN", PROBE_GAIN)
            .define("ELEMENT", element_type(hook.format, hook.complex))
            .define("COMPLEX", u8::from(hook.complex))
            .define("STORES", u8::from(hook.stores));
        Arc::new(Self::new(source, name))
    }
}

impl Callback {
    /// cuFFT finds the function by its mangled name, which leaves out the type that it returns.
    /// So the source gets a check of the whole signature.
    fn compile_checked(
        &self,
        hook: UserHook,
        compile: impl FnOnce(Source) -> Result<Compiled>,
    ) -> Result<Compiled> {
        let (name, element) = (&self.function, element_type(hook.format, hook.complex));
        let (result, parameters) = match hook.stores {
            true => ("void", format!("(void*, unsigned long long, {element}, void*, void*)")),
            false => (&*element, "(void*, unsigned long long, void*, void*)".into()),
        };
        let declaration = format!("__device__ {result} {name}{parameters}");
        let check = format!(
            "#line 1 \"{SIGNATURE_CHECK}\"\n\
             static_assert(sizeof(static_cast<{result} (*){parameters}>(&{name})) > 0, \"\");\n\
             extern \"C++\" {{ {declaration}; }}\n\
             #line 1 \"cuguard-user-hook\"\n"
        );
        compile(self.source.clone().followed_by(&check)).map_err(|error| {
            match error.log().is_some_and(|log| log.contains(SIGNATURE_CHECK)) {
                true => error.with_note(format_args!(
                    "at this hook the callback must be `{declaration}`, outside any namespace and not `extern \"C\"`"
                )),
                false => error,
            }
        })
    }
}
