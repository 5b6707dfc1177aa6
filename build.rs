//! Chooses the bindings: the committed ones, or with `buildtime-bindgen` fresh ones from the
//! headers in `CUGUARD_INCLUDE_PATH`, `CUDA_HOME`, `CUDA_PATH` or `/usr/local/cuda`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "buildtime-bindgen")]
    generate::bindings();
}

#[cfg(feature = "buildtime-bindgen")]
mod generate {
    use bindgen::callbacks::{ItemInfo, ParseCallbacks};
    use std::env;
    use std::path::{Path, PathBuf};

    /// Enums that no signature in `wrapper.h` mentions, and the flags we pass.
    const EXTRA_TYPES: &str =
        "CU(event_flags|stream_flags|memAttach_flags|ipcMem_flags)(_enum)?|cufftXt1dFactors";
    const EXTRA_VALUES: &str = "CU_MEMHOST(ALLOC|REGISTER)_PORTABLE|CU_TRSF_(READ_AS_INTEGER|NORMALIZED_COORDINATES)|CUFFT_(FORWARD|INVERSE)";

    #[derive(Debug)]
    struct NameTypesAfterSymbols;

    impl ParseCallbacks for NameTypesAfterSymbols {
        fn item_name(&self, item: ItemInfo) -> Option<String> {
            item.name.strip_prefix("cuguard_").map(str::to_owned)
        }
    }

    fn include_dirs() -> Vec<PathBuf> {
        let variable = |name| {
            println!("cargo::rerun-if-env-changed={name}");
            env::var_os(name)
        };
        if let Some(list) = variable("CUGUARD_INCLUDE_PATH") {
            return env::split_paths(&list).filter(|dir| dir.is_dir()).collect();
        }
        let root = variable("CUDA_HOME").or_else(|| variable("CUDA_PATH"));
        vec![Path::new(&root.unwrap_or("/usr/local/cuda".into())).join("include")]
    }

    pub fn bindings() {
        println!("cargo::rerun-if-changed=wrapper.h");
        let dirs = include_dirs();
        let bindings = bindgen::builder()
            .header("wrapper.h")
            .clang_args(dirs.iter().map(|dir| format!("-I{}", dir.display())))
            .allowlist_type("cuguard_.*")
            .allowlist_type(EXTRA_TYPES)
            .allowlist_var(EXTRA_VALUES)
            .parse_callbacks(Box::new(NameTypesAfterSymbols))
            .generate_comments(false)
            .disable_header_comment()
            .layout_tests(false)
            .prepend_enum_name(false)
            .derive_default(true)
            .derive_debug(false)
            .generate()
            .unwrap_or_else(|error| {
                panic!(
                    "cannot generate bindings from the CUDA headers in {dirs:?}: {error}\n\
                     Set CUDA_HOME to a toolkit, or CUGUARD_INCLUDE_PATH to the folders that hold \
                     cuda.h, cufftXt.h, nvrtc.h and nvJitLink.h."
                )
            });
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
        bindings.write_to_file(out.join("bindings.rs")).expect("OUT_DIR is writable");
    }
}
