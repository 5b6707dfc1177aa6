//! Finding NVIDIA's libraries, and saying so when they are missing or unfit.

mod choice;

use crate::support::*;
use choice::*;
use cuguard::*;

tests! {
    a_missing_library_says_what_was_tried_and_can_be_retried [Simulator],
    a_wrong_library_names_the_missing_symbol [Simulator],
    an_old_driver_is_named [Simulator],
    no_device_says_what_to_check [Simulator],
    toolkits_conda_and_pip_are_searched [Simulator],
    an_old_gpu_gets_cuda_12_even_after_13_was_opened [Simulator, NoSystemCuda],
    an_old_gpu_with_only_cuda_13_is_told_what_to_install [Simulator, NoSystemCuda],
    a_whole_set_beats_an_earlier_lone_nvrtc [Simulator, NoSystemCuda],
    a_whole_set_beats_an_earlier_lone_cufft [Simulator, NoSystemCuda],
    an_older_nvjitlink_is_passed_over [Simulator, NoSystemCuda],
    an_nvrtc_that_nothing_can_link_is_passed_over [Simulator, NoSystemCuda],
    only_callbacks_need_cufft_of_nvrtcs_generation [Simulator, NoSystemCuda],
    callbacks_need_an_nvjitlink_as_new_as_nvrtc [Simulator, NoSystemCuda],
    libraries_older_than_cuda_12_4_are_refused [Simulator, NoSystemCuda],
    every_cufft_symbol_resolves_in_nvidias_library [Toolkit],
}

fn a_missing_library_says_what_was_tried_and_can_be_retried() -> Outcome {
    let empty = tempfile::tempdir()?;
    set_variable("CUGUARD_DRIVER_PATH", empty.path());
    let tried = empty.path().join("libcuda.so.1");
    refused(
        Context::primary(0),
        ErrorKind::LibraryNotFound,
        &[tried.to_str().unwrap(), "install an NVIDIA driver"],
    );
    // SAFETY: the simulator behaves as the driver, and the second path is refused.
    unsafe {
        Library::Driver.set_path(cuguard_sim::library_path())?;
        assert_eq!(Device::count()?, 2);
        invalid(Library::Driver.set_path("elsewhere"), &["already loaded"]);
    }
    Ok(())
}

fn a_wrong_library_names_the_missing_symbol() -> Outcome {
    set_variable("CUGUARD_NVRTC_PATH", cuguard_sim::library_path());
    refused(Library::Nvrtc.version(), ErrorKind::Unsupported, &["`nvrtcVersion`", "pip install"]);
    Ok(())
}

fn an_old_driver_is_named() -> Outcome {
    set_variable("CUGUARD_SIM_DRIVER_VERSION", "12020");
    refused(Device::count(), ErrorKind::Unsupported, &["12.2", "too old", "12.4"]);
    Ok(())
}

fn no_device_says_what_to_check() -> Outcome {
    set_variable("CUGUARD_SIM_DEVICES", "0");
    let error = refused(
        Context::primary(0),
        ErrorKind::NoDevice,
        &["CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES"],
    );
    assert_eq!(
        error.code().map(|code| (code.library(), code.value())),
        Some((Library::Driver, 100))
    );
    Ok(())
}

/// nvJitLink stands in for all three, and a CUDA 12 driver rules out CUDA 13's names.
fn toolkits_conda_and_pip_are_searched() -> Outcome {
    let root = tempfile::Builder::new().prefix("où est ").tempdir()?;
    let places = [
        ("CUDA_HOME", "lib64"),
        ("CONDA_PREFIX", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/nvjitlink/lib"),
    ];
    let folders = places.map(|(variable, inside)| {
        set_variable(variable, root.path().join(variable));
        root.path().join(variable).join(inside)
    });
    folders.iter().try_for_each(std::fs::create_dir_all)?;
    for (variable, value) in [
        ("CUGUARD_SIM_DRIVER_VERSION", "12040"),
        ("CUGUARD_NVJITLINK_PATH", ""),
        ("PYTHONPATH", ""),
        ("PATH", ""),
    ] {
        set_variable(variable, value);
    }
    set_variable("CUGUARD_NVRTC_PATH", root.path());
    match Library::NvJitLink.path() {
        // The host has a CUDA 12 toolkit of its own.
        Ok(path) => assert!(path.to_string_lossy().contains("libnvJitLink.so.12")),
        missing => {
            let files =
                folders.map(|folder| folder.join("libnvJitLink.so.12").display().to_string());
            let error =
                refused(missing, ErrorKind::LibraryNotFound, &files.each_ref().map(String::as_str));
            assert!(!error.to_string().contains("so.13"));
        }
    }
    Ok(())
}

fn every_cufft_symbol_resolves_in_nvidias_library() -> Outcome {
    set_variable("CUGUARD_CUFFT_PATH", "");
    let generation = Library::Nvrtc.version()?.major();
    assert_eq!(Library::NvJitLink.version()?.major(), generation);
    assert!(Library::Cufft.path()?.to_string_lossy().contains("cufft"));
    assert_eq!(Library::Cufft.version()?.major() + 1, generation);
    Ok(())
}
