//! `Control` must reach the loaded library's state, not that of the copy linked into the test.

use cuguard_sim::{Control, library_path};
use libloading::Library;

#[test]
fn control_sees_and_steers_the_loaded_library() {
    let control = Control::open();
    // SAFETY: the simulator runs nothing when loaded.
    let library = unsafe { Library::new(library_path()) }.unwrap();
    // SAFETY: both symbols called below take one int, and accept any value.
    let call = |name: &str| unsafe { library.get::<extern "C" fn(i32) -> i32>(name) }.unwrap()(0);

    control.fail_call(1);
    assert_eq!([call("cuInit"), call("cuInit"), call("cuInit")], [0, 999, 0]);
    assert_eq!(control.take_injected().as_deref(), Some("cuInit"));
    control.fail_next("cuInit", 2);
    assert_eq!(call("cuDevicePrimaryCtxRelease_v2"), 201);
    assert_eq!(call("cuInit"), 2);
    assert_eq!((control.call_count("cuInit"), control.call_count("")), (4, 5));
    assert_eq!(control.take_violations().len(), 1);
    assert!(control.take_violations().is_empty() && control.live_objects().is_empty());
}
