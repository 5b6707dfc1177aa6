//! A bounded cache of plans. Each plan is held by its context, so the cache keeps none alive.

use super::builder::FftPlanBuilder;
use super::directions::{Description, Directions, PlanSettings};
use super::kind::Kind;
use super::plan::FftPlan;
use crate::driver::{Attachment, Context};
use crate::engine::prepared::begin_planning;
use crate::error::{Result, ensure};
use crate::sync::lock;
use crate::sys::fork;
use lru::LruCache;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

/// Plans by description and context, for code whose shapes vary. Threads may share it, and those
/// that ask for one new plan at the same time wait for one planning.
///
/// When it is full the plan used longest ago goes, which does not disturb anyone still using it.
///
/// ```
/// # use cuguard::{*, fft::*}; cuguard_doctest::start!(context, stream);
/// static PLANS: PlanCache = PlanCache::new(64, 1 << 30);
///
/// fn fft(stream: &Stream, data: &mut DeviceBuffer<Complex<f32>>) -> Result<()> {
///     let description = FftPlan::<Complex<f32>>::builder(&[data.len()]);
///     PLANS.get(stream.context(), &description)?.forward_in_place(stream, data)
/// }
///
/// let mut data = stream.upload(&[Complex::ONE; 8])?;
/// fft(&stream, &mut data)?;
/// assert!((stream.download(&data)?[0] - 8.0).norm() < 1e-5);
/// # Ok::<(), Error>(())
/// ```
pub struct PlanCache {
    max_plans: usize,
    max_bytes: usize,
    state: Mutex<Option<CacheState>>,
}

struct CacheState {
    entries: LruCache<PlanKey, CachedPlan>,
    /// The plans that some thread is making.
    coming: HashMap<PlanKey, Arc<PendingPlan>>,
}

type PendingPlan = OnceLock<Result<Arc<Directions>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct PlanKey {
    context: u64,
    description: Description,
    /// The address of a shared work area, which the cached plan keeps from being reused.
    work_area: Option<usize>,
}

struct CachedPlan {
    plan: Attachment<Directions>,
    bytes: usize,
}

impl Default for CacheState {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), coming: HashMap::new() }
    }
}

impl CacheState {
    fn totals(&self) -> (usize, usize) {
        let live = self.entries.iter().filter(|(_, entry)| entry.plan.is_live());
        live.fold((0, 0), |(plans, bytes), (_, entry)| (plans + 1, bytes + entry.bytes))
    }

    fn find(&mut self, key: &PlanKey, context: &Context) -> Option<Arc<Directions>> {
        self.entries.get(key)?.plan.get(context)
    }
}

impl PlanCache {
    /// A cache of at most `max_plans` plans, whose work areas need at most `max_bytes` together.
    pub const fn new(max_plans: usize, max_bytes: usize) -> Self {
        Self { max_plans, max_bytes, state: Mutex::new(None) }
    }

    /// Empty in a forked child, where the lock might be held.
    fn with_state<R>(&self, work: impl FnOnce(&mut CacheState) -> R) -> R {
        if fork::in_child() {
            work(&mut CacheState::default())
        } else {
            work(lock(&self.state).get_or_insert_default())
        }
    }

    /// The plan for `description` in `context`, built if it is not in the cache.
    ///
    /// # Errors
    /// It fails with `ErrorKind::InvalidArgument` if the plan has callbacks, because such a
    /// plan holds data of its own. If the plan has to be built, it can fail as [`FftPlanBuilder::build`]
    /// does, and the failure is not cached.
    pub fn get<K: Kind>(
        &self,
        context: &Context,
        description: &FftPlanBuilder<K>,
    ) -> Result<FftPlan<K>> {
        let settings = &description.settings;
        ensure!(
            settings.callbacks.is_empty(),
            "a plan with callbacks cannot be cached; build it and keep it"
        );
        let key = PlanKey {
            context: context.id(),
            description: settings.description.clone(),
            work_area: settings.work_area.as_ref().map(|area| Arc::as_ptr(&area.memory).addr()),
        };
        let cached = self.with_state(|state| state.find(&key, context));
        Ok(FftPlan::new(
            context,
            cached.map_or_else(|| self.plan_once(context, settings, key), Ok)?,
        ))
    }

    /// Planning and dropping both block, so neither holds the lock.
    fn plan_once(
        &self,
        context: &Context,
        settings: &PlanSettings,
        key: PlanKey,
    ) -> Result<Arc<Directions>> {
        // A thread that is recording must not wait for one that is waiting for its recording.
        begin_planning(context)?;
        let coming = self.with_state(|state| match state.find(&key, context) {
            Some(planned) => Arc::new(PendingPlan::from(Ok(planned))),
            None => state.coming.entry(key.clone()).or_default().clone(),
        });
        let mut evicted = Vec::new();
        let planned = coming.get_or_init(|| {
            let planned = settings.plan(context).map(Arc::new);
            let entry =
                planned.as_ref().ok().filter(|planned| planned.work_bytes <= self.max_bytes);
            let entry = entry.map(|planned| CachedPlan {
                plan: Attachment::new(context, planned),
                bytes: planned.work_bytes,
            });
            self.with_state(|state| {
                state.coming.remove(&key);
                evicted.extend(
                    entry.into_iter().flat_map(|entry| self.insert(state, key.clone(), entry)),
                );
            });
            planned
        });
        planned.clone()
    }

    /// Returns the entries that had to go.
    fn insert(&self, state: &mut CacheState, key: PlanKey, entry: CachedPlan) -> Vec<CachedPlan> {
        let dead = state
            .entries
            .iter()
            .filter(|(_, entry)| !entry.plan.is_live())
            .map(|(key, _)| key.clone());
        let mut evicted: Vec<_> =
            dead.collect::<Vec<_>>().iter().filter_map(|key| state.entries.pop(key)).collect();
        evicted.extend(state.entries.put(key, entry));
        let (_, mut bytes) = state.totals();
        while (state.entries.len() > self.max_plans || bytes > self.max_bytes)
            && let Some((_, oldest)) = state.entries.pop_lru()
        {
            bytes = bytes.saturating_sub(oldest.bytes);
            evicted.push(oldest);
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
