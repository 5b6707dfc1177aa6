//! Choosing among installed libraries, with stand-ins that report any version.

use crate::support::*;
use cuguard::fft::{Callback, Direction, FftPlan, Fusion, Hook};
use cuguard::*;
use std::fs;
use std::process::Command;
use tempfile::TempDir;

use Library::{Cufft, NvJitLink, Nvrtc};

type Toolkit<'a> = &'a [(Library, &'a str)];

const CUDA_12_4: Toolkit = &[(Cufft, "11.2"), (Nvrtc, "12.4"), (NvJitLink, "12.4")];
const CUDA_12_8: Toolkit = &[(Cufft, "11.3"), (Nvrtc, "12.8"), (NvJitLink, "12.8")];
const CUDA_13: Toolkit = &[(Cufft, "12.0"), (Nvrtc, "13.0"), (NvJitLink, "13.0")];

/// Makes these the only toolkits, in the order of the search, on a machine with this GPU.
fn install(gpu: &str, toolkits: [Toolkit; 2]) -> std::io::Result<TempDir> {
    let root = tempfile::tempdir()?;
    let (source, built) = (root.path().join("stand_in.rs"), root.path().join("stand_in.so"));
    fs::write(&source, include_str!("stand_in.rs"))?;
    let options = ["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "-o"];
    assert!(Command::new("rustc").args(options).args([&built, &source]).status()?.success());
    for (toolkit, variable) in toolkits.into_iter().zip(["CUDA_HOME", "CUDA_PATH"]) {
        let folder = root.path().join(variable).join("lib64");
        fs::create_dir_all(&folder)?;
        set_variable(variable, root.path().join(variable));
        for (library, version) in toolkit {
            let name = match library {
                Cufft => "cufft",
                Nvrtc => "nvrtc",
                _ => "nvJitLink",
            };
            let path = folder.join(format!("lib{name}.so.{}", &version[..2]));
            fs::write(path, [&fs::read(&built)?, version.as_bytes()].concat())?;
        }
    }
    for variable in ["CUGUARD_CUFFT_PATH", "CUGUARD_NVRTC_PATH", "CUGUARD_NVJITLINK_PATH"] {
        set_variable(variable, "");
    }
    for variable in ["PYTHONPATH", "PATH", "VIRTUAL_ENV", "CONDA_PREFIX"] {
        set_variable(variable, "");
    }
    set_variable("HOME", root.path());
    set_variable("CUGUARD_SIM_GPU", gpu);
    Ok(root)
}

#[track_caller]
fn assert_chosen<'a>(expected: impl IntoIterator<Item = &'a (Library, &'a str)>) {
    for (library, version) in expected {
        assert_eq!(library.version().unwrap().to_string(), *version, "{library}");
    }
}

fn plan_with_callback() -> Result<FftPlan<Complex<f32>>> {
    let callback = Callback::new(Source::new("load.cu", ""), "load");
    // SAFETY: the stand-ins cannot make a plan.
    unsafe { FftPlan::builder(&[64]).callback(Hook::Load(Direction::Forward), callback) }
        .build(&Context::primary(0)?)
}

pub fn an_old_gpu_gets_cuda_12_even_after_13_was_opened() -> Outcome {
    let _root = install("sm_61", [CUDA_13, CUDA_12_8])?;
    assert_chosen(CUDA_13);
    let source = Source::new("k.cu", "");
    refused(source.compile(Target::Ptx("sm_61".parse()?)), ErrorKind::Build, &["stand-in of 12"]);
    assert_eq!(simulator().unwrap().call_count("cuInit"), 0);
    Device::count()?;
    assert_chosen(CUDA_12_8);
    refused(source.compile(Target::Ptx("sm_120".parse()?)), ErrorKind::Build, &["stand-in of 13"]);
    Ok(())
}

pub fn an_old_gpu_with_only_cuda_13_is_told_what_to_install() -> Outcome {
    let _root = install("sm_61", [CUDA_13, &[]])?;
    let plan =
        FftPlan::<Complex<f32>>::builder(&[1009]).fusion(Fusion::Off).build(&Context::primary(0)?);
    refused(plan, ErrorKind::Unsupported, &["cuFFT 12.0", "6.1", "\"nvidia-cufft-cu12~=11.2\""]);
    Ok(())
}

pub fn a_whole_set_beats_an_earlier_lone_nvrtc() -> Outcome {
    let _root = install("sm_90", [&[(Nvrtc, "13.0")], CUDA_12_8])?;
    assert_chosen(CUDA_12_8.iter().rev());
    // The libraries pass, and the stand-in is asked to compile.
    refused(plan_with_callback(), ErrorKind::Build, &["stand-in of 12"]);
    Ok(())
}

pub fn a_whole_set_beats_an_earlier_lone_cufft() -> Outcome {
    let _root = install("sm_90", [&[(Cufft, "11.3")], CUDA_13])?;
    assert_chosen(CUDA_13);
    Ok(())
}

pub fn an_older_nvjitlink_is_passed_over() -> Outcome {
    let _root = install("sm_90", [&[(NvJitLink, "12.4")], CUDA_12_8])?;
    assert_chosen(CUDA_12_8);
    Ok(())
}

pub fn an_nvrtc_that_nothing_can_link_is_passed_over() -> Outcome {
    let _root = install("sm_90", [&[(Nvrtc, "12.8")], CUDA_12_4])?;
    assert_chosen(CUDA_12_4);
    Ok(())
}

pub fn only_callbacks_need_cufft_of_nvrtcs_generation() -> Outcome {
    let mixed = &[(Cufft, "11.3"), (Nvrtc, "13.0")];
    let _root = install("sm_90", [mixed, &[]])?;
    assert_chosen(mixed);
    let words = ["cuFFT 11.3", "NVRTC 13.0", "nvidia-cuda-nvrtc-cu12", "nvidia-nvjitlink-cu12"];
    refused(plan_with_callback(), ErrorKind::Unsupported, &words);
    Ok(())
}

pub fn callbacks_need_an_nvjitlink_as_new_as_nvrtc() -> Outcome {
    let mixed = &[(Cufft, "11.3"), (Nvrtc, "12.8"), (NvJitLink, "12.4")];
    let _root = install("sm_90", [mixed, &[]])?;
    assert_chosen(mixed);
    refused(plan_with_callback(), ErrorKind::Unsupported, &["\"nvidia-nvjitlink-cu12~=12.8\""]);
    Ok(())
}

pub fn libraries_older_than_cuda_12_4_are_refused() -> Outcome {
    let old = &[(Cufft, "11.0"), (Nvrtc, "12.2"), (NvJitLink, "12.3")];
    let _root = install("sm_90", [old, &[]])?;
    for (library, version) in old {
        refused(library.version(), ErrorKind::Unsupported, &[version, "too old", "-cu12~="]);
    }
    Ok(())
}
