//! Modules and their functions.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use crate::device::{GPU, SHARED};
use crate::image::{self, Entry, Global};
use crate::kernels::{self, Kernel};
use crate::memory::{Origin, footprint};
use crate::ptr::Ptr;
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_VALUE, NOT_FOUND, Status, require};

const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

pub struct Module {
    functions: Vec<Id>,
    pub globals: BTreeMap<String, u64>,
}

pub struct Function {
    pub module: Id,
    pub entry: Entry,
    pub name: &'static CStr,
    pub twin: Option<Kernel>,
    pub max_dynamic_shared: u32,
    pub large_clusters: bool,
    carveout: i32,
}

/// Keeps one copy of each name for good, since access histories outlive modules.
fn intern(name: &str) -> &'static CStr {
    static NAMES: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    let name = CString::new(name).unwrap_or_default();
    let mut names = NAMES.lock().expect("nothing panics under this lock");
    let name = names.get(&*name).copied().unwrap_or_else(|| Box::leak(name.into()));
    names.insert(name);
    name
}

/// Fills the log buffer that the JIT option `log` gives, if any. The next option is its size.
fn write_log(options: &[u32], values: Ptr<Ptr<u8>>, log: u32, text: &str) -> Status {
    let value = |option| options.iter().position(|&o| o == option).map(|index| values.at(index));
    let (Some(buffer), Some(size)) = (value(log), value(log + 1)) else { return Ok(()) };
    let written = buffer.get()?.set_text(text, size.get()?.addr() as u32 as usize);
    size.cast().set(written.unwrap_or(0))
}

impl Sim {
    pub fn function(&mut self, id: Id) -> Status<&mut Function> {
        self.own(Kind::Function, id)?;
        Ok(checked(&mut self.functions, id))
    }

    fn module(&mut self, id: Id) -> Status<&Module> {
        self.own(Kind::Module, id)?;
        Ok(&self.modules[&id])
    }

    fn load_function(&mut self, module: Id, entry: Entry) -> Status<Id> {
        let function = Function {
            module,
            name: intern(&entry.name),
            twin: kernels::find(&entry.name),
            max_dynamic_shared: SHARED.saturating_sub(entry.static_shared),
            large_clusters: false,
            carveout: -1,
            entry,
        };
        let id = self.create(Kind::Function)?;
        self.functions.insert(id, function);
        Ok(id)
    }

    fn load_global(&mut self, global: Global, device: i32) -> (String, u64) {
        let base = self.memory.map(global.len, device, Origin::Global);
        let bytes = self.memory.blocks[&base].bytes();
        bytes.fill(0..global.len, 0);
        bytes.write(0, &global.initial);
        (global.name, base)
    }
}

entries!(
    #[needs(Context)]
    fn cuModuleLoadDataEx(
        sim: &mut Sim,
        out: Ptr<Id>,
        image: Ptr<u8>,
        count: u32,
        options: Ptr<u32>,
        values: Ptr<Ptr<u8>>,
    ) -> Status {
        let (options, image) = (options.read(count as usize)?, image::parse(image));
        write_log(&options, values, INFO_LOG, "")?;
        write_log(&options, values, ERROR_LOG, image.as_ref().err().map_or("", |(_, log)| log))?;
        let (image, device) = (image.map_err(|(code, _)| code)?, sim.current()?.device);
        sim.memory.take(device, image.globals.iter().map(|global| footprint(global.len)).sum())?;
        let id = sim.create(Kind::Module)?;
        let globals = image.globals.into_iter().map(|g| sim.load_global(g, device)).collect();
        let functions = image.entries.into_iter().map(|entry| sim.load_function(id, entry));
        let functions = functions.collect::<Status<_>>()?;
        sim.modules.insert(id, Module { functions, globals });
        out.set(id)
    }

    #[needs(Context)]
    fn cuModuleUnload(sim: &mut Sim, id: Id) -> Status {
        sim.release(Kind::Module, id)?;
        let module = sim.modules.remove(&id).expect("the handle was checked");
        for function in &module.functions {
            sim.objects.remove(function);
            sim.functions.remove(function);
        }
        for &base in module.globals.values() {
            let block = sim.unmap_idle(base);
            sim.refund(&block);
        }
        Ok(())
    }

    #[needs(Context)]
    fn cuModuleGetFunction(sim: &mut Sim, out: Ptr<Id>, module: Id, name: Ptr<u8>) -> Status {
        sim.own(Kind::Module, module)?;
        let (name, mut functions) = (name.text()?, sim.modules[&module].functions.iter());
        out.set(*functions.find(|id| sim.functions[id].entry.name == name).ok_or(NOT_FOUND)?)
    }

    #[needs(Context)]
    fn cuModuleGetGlobal_v2(
        sim: &mut Sim,
        address: Ptr<u64>,
        len: Ptr<usize>,
        module: Id,
        name: Ptr<u8>,
    ) -> Status {
        let base = *sim.module(module)?.globals.get(&name.text()?).ok_or(NOT_FOUND)?;
        address.set_optional(base);
        len.set_optional(sim.memory.blocks[&base].len);
        Ok(())
    }

    #[needs(Context)]
    fn cuModuleGetFunctionCount(sim: &mut Sim, out: Ptr<u32>, module: Id) -> Status {
        out.set(sim.module(module)?.functions.len() as u32)
    }

    #[needs(Context)]
    fn cuModuleEnumerateFunctions(sim: &mut Sim, out: Ptr<Id>, count: u32, module: Id) -> Status {
        let functions = &sim.module(module)?.functions;
        out.write(&functions[..functions.len().min(count as usize)])
    }

    #[needs(Context)]
    fn cuFuncGetName(sim: &mut Sim, out: Ptr<*const c_char>, function: Id) -> Status {
        out.set(sim.function(function)?.name.as_ptr())
    }

    #[needs(Context)]
    fn cuFuncGetParamInfo(
        sim: &mut Sim,
        function: Id,
        index: usize,
        offset: Ptr<usize>,
        size: Ptr<usize>,
    ) -> Status {
        let param = sim.function(function)?.entry.params.get(index).ok_or(INVALID_VALUE)?;
        size.set_optional(param.len());
        offset.set(param.start)
    }

    #[needs(Context)]
    fn cuFuncGetAttribute(sim: &mut Sim, out: Ptr<u32>, attribute: u32, function: Id) -> Status {
        let function = sim.function(function)?;
        out.set(match attribute {
            0 => function.entry.max_threads,
            1 => function.entry.static_shared,
            4 => 32,           // registers
            5 | 6 => GPU.arch, // PTX and binary version
            8 => function.max_dynamic_shared,
            9 => function.carveout as u32,
            14 => function.large_clusters.into(),
            2 | 3 | 7 | 10..=13 | 15 => 0,
            _ => return Err(INVALID_VALUE),
        })
    }

    #[needs(Context)]
    fn cuFuncSetAttribute(sim: &mut Sim, function: Id, attribute: u32, value: i32) -> Status {
        let function = sim.function(function)?;
        match (attribute, value) {
            (8, 0..) => {
                require(value as u32 + function.entry.static_shared <= GPU.shared_opt_in)?;
                function.max_dynamic_shared = value as u32;
            }
            (9, -1..=100) => function.carveout = value,
            (14, _) => function.large_clusters = value != 0,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }
);
