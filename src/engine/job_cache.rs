//! What the recipes of one job have in common: cuFFT plans, tables and the
//! user's functions. It keeps none of the first two alive, so a method that loses takes its own along.

use super::cufft::CufftPlan;
use super::hook::{Callbacks, Hook, HookCode};
use super::recipe::{CufftCall, Table, UserHook};
use super::table_memory::make_table;
use crate::driver::Context;
use crate::error::Result;
use crate::memory::Allocation;
use crate::shape::Format;
use crate::sync::lock;
use std::sync::{Arc, Mutex, Weak};

#[derive(Default)]
pub(crate) struct JobCache {
    callbacks: Callbacks,
    plans: WeakCache<CufftCall, CufftPlan>,
    tables: WeakCache<(Table, Format), Allocation>,
    flag: WeakCache<(), Allocation>,
}

struct WeakCache<K, T>(Mutex<Vec<(K, Weak<T>)>>);

impl<K, T> Default for WeakCache<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, T> WeakCache<K, T> {
    fn get(&self, key: K, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let found = lock(&self.0)
            .iter()
            .filter(|(known, _)| *known == key)
            .find_map(|(_, item)| item.upgrade());
        found.map(Ok).unwrap_or_else(|| {
            let item = Arc::new(make()?);
            let mut all = lock(&self.0);
            all.retain(|(_, item)| item.strong_count() > 0);
            all.push((key, Arc::downgrade(&item)));
            Ok(item)
        })
    }
}

impl JobCache {
    pub fn new(callbacks: &Callbacks) -> Arc<Self> {
        Arc::new(Self { callbacks: callbacks.clone(), ..Self::default() })
    }

    pub fn callback(&self, hook: UserHook) -> &dyn HookCode {
        let found = self.callbacks.iter().find(|(known, _)| *known == Hook::of(hook));
        found.map(|(_, callback)| &**callback).expect("a recipe has only the user's hooks")
    }

    pub fn plan(&self, context: &Context, call: &CufftCall) -> Result<Arc<CufftPlan>> {
        self.plans.get(call.clone(), || {
            let install = |&hook: &UserHook| self.callback(hook).for_cufft(context, hook);
            let callbacks = call.callbacks.iter().map(install).collect::<Result<Vec<_>>>()?;
            CufftPlan::new(context, call, &callbacks)
        })
    }

    /// The memory of [`Buffer::Flag`](super::recipe::Buffer::Flag).
    pub fn flag(&self, context: &Context) -> Result<Arc<Allocation>> {
        self.flag.get((), || context.allocate_settled(size_of::<u32>()))
    }

    pub fn table(
        &self,
        context: &Context,
        table: Table,
        format: Format,
    ) -> Result<Arc<Allocation>> {
        self.tables.get((table, format), || make_table(context, table, format))
    }
}
