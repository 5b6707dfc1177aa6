//! Modules and their functions.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Arc, Mutex};

use crate::device::{GPU, MAX_THREADS, SHARED};
use crate::image::Image;
use crate::jit::JitOptions;
use crate::memory::{Origin, footprint};
use crate::ptr::Ptr;
use crate::ptx::{Entry, Global, Kernel};
use crate::state::{Id, Kind, Sim, checked};
use crate::status::{INVALID_VALUE, NOT_FOUND, Status, require};

pub struct Module {
    functions: Vec<Id>,
    /// The address of each global, in the order of their declarations.
    pub globals: Vec<u64>,
    global_names: Vec<String>,
}

pub struct Function {
    pub module: Id,
    pub entry: Entry,
    pub name: &'static CStr,
    /// `None` if it came from a cubin.
    pub kernel: Option<Arc<Kernel>>,
    pub max_threads: u32,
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

impl Sim {
    pub fn function(&mut self, id: Id) -> Status<&mut Function> {
        self.own(Kind::Function, id)?;
        Ok(checked(&mut self.functions, id))
    }

    fn module(&mut self, id: Id) -> Status<&Module> {
        self.own(Kind::Module, id)?;
        Ok(&self.modules[&id])
    }

    fn load_function(
        &mut self,
        module: Id,
        entry: Entry,
        kernel: Option<Arc<Kernel>>,
    ) -> Status<Id> {
        let function = Function {
            module,
            name: intern(&entry.name),
            kernel,
            max_threads: entry.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS),
            max_dynamic_shared: SHARED.saturating_sub(entry.static_shared),
            large_clusters: false,
            carveout: -1,
            entry,
        };
        let id = self.create(Kind::Function)?;
        self.functions.insert(id, function);
        Ok(id)
    }

    fn load_global(&mut self, global: &Global, device: i32) -> u64 {
        let base = self.memory.map(global.len, device, Origin::Global);
        self.memory.blocks[&base].bytes().reset(&global.initial);
        base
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
        let (options, image) = (JitOptions::new(count, options, values)?, Image::at(image)?);
        sim.calls.compiled_while_loading += u64::from(matches!(image, Image::Ptx(_)));
        let known = sim
            .last_linked
            .take_if(|last| matches!(&image, Image::Linked(text) if *text == last.text));
        let program =
            options.report(known.map_or_else(|| image.parse(), |known| Ok(known.program)))?;
        let device = sim.current()?.device;
        sim.memory
            .take(device, program.globals.iter().map(|global| footprint(global.len)).sum())?;
        let id = sim.create(Kind::Module)?;
        let globals =
            program.globals.iter().map(|global| sim.load_global(global, device)).collect();
        let global_names = program.globals.into_iter().map(|global| global.name).collect();
        let functions =
            program.kernels.into_iter().map(|(entry, kernel)| sim.load_function(id, entry, kernel));
        let functions = functions.collect::<Status<_>>()?;
        sim.modules.insert(id, Module { functions, globals, global_names });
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
        for base in module.globals {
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
        let (module, name) = (sim.module(module)?, name.text()?);
        let base = module.globals
            [module.global_names.iter().position(|known| *known == name).ok_or(NOT_FOUND)?];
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
            0 => function.max_threads,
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
