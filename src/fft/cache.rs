//! A bounded cache of plans. Each plan is held by its context, so the cache keeps none alive.

use super::layout::Request;
use super::plan::Planned;
use super::{Direction, FftPlan, FftPlanBuilder, Fusion, Kind, Scaling};
use crate::driver::{Attachment, Context};
use crate::error::{Result, ensure};
use crate::sync::lock;
use crate::sys::fork;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// Plans by description and context, for code whose shapes vary. Threads may share it.
///
/// When it is full the plan used longest ago goes, which does not disturb anyone still using it.
///
/// ```no_run
/// # use cuguard::{*, fft::*};
/// static PLANS: PlanCache = PlanCache::new(64, 1 << 30);
///
/// fn fft(stream: &Stream, data: &mut DeviceBuffer<Complex<f32>>) -> Result<()> {
///     let description = FftPlan::<Complex<f32>>::builder(&[data.len()]);
///     PLANS.get(stream.context(), &description)?.forward_in_place(stream, data)
/// }
/// ```
pub struct PlanCache {
    max_plans: usize,
    max_bytes: usize,
    state: Mutex<Option<State>>,
}

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    clock: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    context: u64,
    request: Request,
    scaling: Scaling,
    only: Option<Direction>,
    fusion: Fusion,
    /// The address of a shared work area, which the cached plan keeps from being reused.
    work_area: Option<usize>,
}

struct Entry {
    plan: Attachment<Planned>,
    bytes: usize,
    last_used: u64,
}

impl State {
    fn totals(&self) -> (usize, usize) {
        let live = self.entries.values().filter(|entry| entry.plan.is_live());
        live.fold((0, 0), |(plans, bytes), entry| (plans + 1, bytes + entry.bytes))
    }

    fn find(&mut self, key: &Key, context: &Context) -> Option<Arc<Planned>> {
        self.clock += 1;
        let entry = self.entries.get_mut(key)?;
        entry.last_used = self.clock;
        entry.plan.get(context)
    }
}

impl PlanCache {
    /// A cache of at most `max_plans` plans, whose work areas need at most `max_bytes` together.
    pub const fn new(max_plans: usize, max_bytes: usize) -> Self {
        Self { max_plans, max_bytes, state: Mutex::new(None) }
    }

    /// Empty in a forked child, where the lock might be held.
    fn with_state<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        if fork::in_child() {
            work(&mut State::default())
        } else {
            work(lock(&self.state).get_or_insert_default())
        }
    }

    /// The plan for `description` in `context`, built if it is not in the cache. Plans with factors
    /// or callbacks hold data of their own, and are refused.
    pub fn get<K: Kind>(
        &self,
        context: &Context,
        description: &FftPlanBuilder<K>,
    ) -> Result<FftPlan<K>> {
        let settings = &description.settings;
        let shareable =
            settings.before.is_none() && settings.after.is_none() && settings.callbacks.is_empty();
        ensure!(
            shareable,
            "a plan with factors or callbacks cannot be cached; build it and keep it"
        );
        let key = Key {
            context: context.id(),
            request: settings.request.clone(),
            scaling: settings.scaling,
            only: settings.only,
            fusion: settings.fusion,
            work_area: settings.work_area.as_ref().map(|area| Arc::as_ptr(&area.memory).addr()),
        };
        if let Some(planned) = self.with_state(|state| state.find(&key, context)) {
            return Ok(FftPlan::new(context, planned));
        }
        // Planning and dropping both block, so neither holds the lock. Racing threads may plan twice.
        let planned = Arc::new(settings.plan(context)?);
        if planned.work_bytes <= self.max_bytes {
            let plan = Attachment::new(context, &planned);
            drop(self.with_state(|state| {
                self.insert(
                    state,
                    key,
                    Entry { plan, bytes: planned.work_bytes, last_used: state.clock },
                )
            }));
        }
        Ok(FftPlan::new(context, planned))
    }

    /// Returns the entries that had to go.
    fn insert(&self, state: &mut State, key: Key, entry: Entry) -> Vec<Entry> {
        let mut evicted: Vec<_> = state
            .entries
            .extract_if(|_, entry| !entry.plan.is_live())
            .map(|(_, entry)| entry)
            .collect();
        evicted.extend(state.entries.insert(key, entry));
        while matches!(state.totals(), (plans, bytes) if plans > self.max_plans || bytes > self.max_bytes)
        {
            let oldest = state
                .entries
                .iter()
                .min_by_key(|(_, entry)| entry.last_used)
                .map(|(key, _)| key.clone());
            evicted.extend(oldest.and_then(|key| state.entries.remove(&key)));
        }
        evicted
    }

    /// The number of plans in the cache.
    pub fn len(&self) -> usize {
        self.with_state(|state| state.totals().0)
    }

    /// Whether the cache has no plans.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that the cached plans' work areas need.
    pub fn bytes(&self) -> usize {
        self.with_state(|state| state.totals().1)
    }

    /// Drops every plan.
    pub fn clear(&self) {
        drop(self.with_state(std::mem::take));
    }
}

impl fmt::Debug for PlanCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlanCache")
            .field("len", &self.len())
            .field("bytes", &self.bytes())
            .finish_non_exhaustive()
    }
}
