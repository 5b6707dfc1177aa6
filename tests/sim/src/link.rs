//! The driver's linker. Its "cubin" is the PTX itself, which the simulator can load.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;

use crate::ptr::Ptr;
use crate::state::Id;
use crate::status::{INVALID_HANDLE, INVALID_VALUE, Status};

static LINKS: Mutex<BTreeMap<Id, CString>> = Mutex::new(BTreeMap::new());

entries!(
    #[needs(Context)]
    fn cuLinkCreate_v2(
        sim: &mut Sim,
        _count: u32,
        _options: usize,
        _values: usize,
        out: Ptr<Id>,
    ) -> Status {
        let id = sim.new_id();
        LINKS.lock().unwrap().insert(id, CString::default());
        out.set(id)
    }

    #[needs(Context)]
    fn cuLinkAddData_v2(_sim: &mut Sim, link: Id, _kind: u32, data: Ptr<u8>) -> Status {
        let text = CString::new(data.text()?).map_err(|_| INVALID_VALUE)?;
        *LINKS.lock().unwrap().get_mut(&link).ok_or(INVALID_HANDLE)? = text;
        Ok(())
    }

    #[needs(Context)]
    fn cuLinkComplete(_sim: &mut Sim, link: Id, out: Ptr<*const u8>, len: Ptr<usize>) -> Status {
        let links = LINKS.lock().unwrap();
        let bytes = links.get(&link).ok_or(INVALID_HANDLE)?.as_bytes_with_nul();
        out.set(bytes.as_ptr()).and(len.set(bytes.len()))
    }

    #[needs(Init)]
    fn cuLinkDestroy(_sim: &mut Sim, link: Id) -> Status {
        LINKS.lock().unwrap().remove(&link).map(drop).ok_or(INVALID_HANDLE)
    }
);
