//! The driver's linker. It checks one PTX input, and hands it back marked as linked.

use std::ffi::CString;

use crate::device::GPU;
use crate::image::mark_linked;
use crate::jit::JitOptions;
use crate::ptr::Ptr;
use crate::ptx::{self, Program};
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

const INPUT_PTX: u32 = 1;

pub struct Link {
    options: JitOptions,
    output: Option<CString>,
}

/// The last output and what it decodes to, since the next load is nearly always of that.
pub struct Linked {
    pub text: String,
    pub program: Program,
}

impl Sim {
    fn link(&mut self, id: Id) -> Status<&mut Link> {
        self.own(Kind::Link, id)?;
        Ok(checked(&mut self.links, id))
    }
}

entries!(
    #[needs(Context)]
    fn cuLinkCreate_v2(
        sim: &mut Sim,
        count: u32,
        options: Ptr<u32>,
        values: Ptr<Ptr<u8>>,
        out: Ptr<Id>,
    ) -> Status {
        require(!out.is_null())?;
        let options = JitOptions::new(count, options, values)?;
        let id = sim.create(Kind::Link)?;
        sim.links.insert(id, Link { options, output: None });
        out.set(id)
    }

    #[needs(Context)]
    fn cuLinkAddData_v2(
        sim: &mut Sim,
        id: Id,
        kind: u32,
        data: Ptr<u8>,
        len: usize,
        _name: Ptr<u8>,
        count: u32,
        options: Ptr<u32>,
        values: Ptr<Ptr<u8>>,
    ) -> Status {
        JitOptions::new(count, options, values)?;
        if sim.link(id)?.output.is_some() || kind != INPUT_PTX {
            return Err(sim.refuse(NOT_SUPPORTED, "only links of one PTX input are simulated"));
        }
        let bytes = data.read(len)?;
        let text =
            String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
        let link = sim.link(id)?;
        let program = link.options.report(ptx::load(&text, GPU.arch))?;
        let text = mark_linked(&text);
        link.output = CString::new(&*text).ok();
        sim.last_linked = Some(Linked { text, program });
        Ok(())
    }

    #[needs(Context)]
    fn cuLinkComplete(sim: &mut Sim, id: Id, out: Ptr<*const u8>, len: Ptr<usize>) -> Status {
        let bytes = sim.link(id)?.output.as_ref().ok_or(INVALID_VALUE)?.as_bytes_with_nul();
        len.set_optional(bytes.len());
        out.set(bytes.as_ptr())
    }

    #[needs(Init)]
    fn cuLinkDestroy(sim: &mut Sim, id: Id) -> Status {
        sim.live(Kind::Link, id)?;
        sim.objects.remove(&id);
        sim.links.remove(&id);
        Ok(())
    }
);
