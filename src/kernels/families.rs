//! Keeps a new length from needing a new kernel, since loading one stalls the whole device.
//!
//! Kernels that differ only in some *numbers*, such as lengths, strides and a formula's constants, are a *family*. Its
//! first members have all their numbers compiled in. Later ones take each number that has varied as a parameter, and
//! so serve all its values. The context keeps the latest kernels loaded, also when no plan holds them.

use super::load::Compiled;
use crate::codegen::{Parameter, Ptx};
use crate::driver::{Context, PerContext};
use crate::error::Result;
use crate::exec::RawFunction;
use crate::sync::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

/// How many sets of numbers a family compiles in, so that a program with two shapes loses nothing.
const EXACT_MEMBERS: usize = 2;

/// What a kernel is written from. Its hash must cover all that the kernel's text depends on.
pub(crate) trait Template: Hash {
    /// The same, with a parameter in the place of each number for which `opener` gives one.
    fn opened(&self, opener: &mut Opener) -> Self;

    /// Leaves out what may differ within a family, apart from the numbers.
    fn hash_family(&self, state: &mut impl Hasher) {
        self.hash(state);
    }
}

/// What a kernel assumes of a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Assumption {
    Is(u64),
    Even,
    Nothing,
}

impl Assumption {
    /// What holds wherever either does.
    fn or(self, other: Self) -> Self {
        let is_even = |it| matches!(it, Self::Is(value) if value % 2 == 0) || it == Self::Even;
        match self {
            _ if self == other => self,
            _ if is_even(self) && is_even(other) => Self::Even,
            _ => Self::Nothing,
        }
    }
}

/// Is shown a template's numbers in turn, and collects the words of their parameters.
#[derive(Default)]
pub(crate) struct Opener {
    /// Nothing is assumed of the numbers beyond these.
    assumptions: std::vec::IntoIter<Assumption>,
    numbers: Vec<Assumption>,
    words: Vec<u64>,
}

impl Opener {
    /// The parameter that takes the place of this number, unless it is compiled in.
    pub fn open(&mut self, number: u64) -> Option<Parameter> {
        self.numbers.push(Assumption::Is(number));
        match self.assumptions.next().unwrap_or(Assumption::Nothing) {
            Assumption::Is(_) => None,
            assumed => {
                Some(Parameter { is_even: assumed == Assumption::Even, ..self.derived(number) })
            }
        }
    }

    /// A further parameter, whose value follows from that of an open number.
    pub fn derived(&mut self, value: u64) -> Parameter {
        self.words.push(value);
        Parameter { word: self.words.len() - 1, is_even: false }
    }
}

/// All the bytes that a hash would take, so that no two templates can collide.
#[derive(Default, PartialEq, Eq, Hash)]
struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key is compared whole")
    }
}

/// A kernel that is loaded, or is about to be.
pub(crate) struct Identity {
    family: Key,
    member: Key,
    assumptions: Vec<Assumption>,
}

struct Member<N> {
    key: Key,
    assumptions: Vec<Assumption>,
    kernel: Weak<RawFunction>,
    needs: N,
}

/// A family's kernel, with the first of its launch's numbers.
pub(crate) struct Instance<N> {
    pub kernel: Arc<RawFunction>,
    pub needs: N,
    pub words: Vec<u64>,
}

/// A kernel that is loaded, or else what it will be made from.
pub(crate) enum Lookup<T, N: 'static> {
    Loaded(Instance<N>),
    Missing { source: T, words: Vec<u64>, identity: Identity, families: &'static Families<N> },
}

/// One that is left only to be loaded.
pub(crate) type Ready<N> = Lookup<(Compiled, N), N>;

impl<T, N> Lookup<T, N> {
    /// `emit` writes the kernel of a template with so many parameters.
    pub fn compile(
        self,
        context: &Context,
        emit: impl FnOnce(&T, usize) -> (Ptx, N),
    ) -> Result<Ready<N>> {
        Ok(match self {
            Self::Loaded(instance) => Lookup::Loaded(instance),
            Self::Missing { source, words, identity, families } => {
                let (ptx, needs) = emit(&source, words.len());
                Lookup::Missing {
                    source: (Compiled::new(context, ptx)?, needs),
                    words,
                    identity,
                    families,
                }
            }
        })
    }
}

impl<N: Clone + Send> Ready<N> {
    /// A new kernel joins its family once `set_up` has had it.
    pub fn load(
        self,
        context: &Context,
        set_up: impl FnOnce(&Instance<N>) -> Result<()>,
    ) -> Result<Instance<N>> {
        match self {
            Self::Loaded(instance) => Ok(instance),
            Self::Missing { source: (compiled, needs), words, identity, families } => {
                let instance = Instance { kernel: compiled.load(context)?, needs, words };
                set_up(&instance)?;
                families.add(context, identity, &instance.kernel, instance.needs.clone())?;
                Ok(instance)
            }
        }
    }
}

type Members<N> = Mutex<FxHashMap<Key, Vec<Member<N>>>>;

/// Each context's kernels of one kind, with what a launch `N`eeds to know of each.
pub(crate) struct Families<N>(PerContext<Members<N>>);

impl<N: Clone + Send + 'static> Families<N> {
    pub const fn new() -> Self {
        Self(PerContext::new())
    }

    /// The kernel for one `variant` of a template, with at most `room` parameters.
    pub fn find<T: Template>(
        &'static self,
        context: &Context,
        (template, variant): (&T, impl Hash),
        room: usize,
    ) -> Result<Lookup<T, N>> {
        let (mut all, [mut family, mut member]) = (Opener::default(), <[Key; 2]>::default());
        let blank = template.opened(&mut all);
        blank.hash_family(&mut family);
        (&blank, variant).hash(&mut member);
        let opened = |assumptions: &[Assumption]| {
            let mut opener =
                Opener { assumptions: Vec::from(assumptions).into_iter(), ..Opener::default() };
            (template.opened(&mut opener), opener.words)
        };
        let widened = |own: Vec<Assumption>, other: &Member<N>| {
            Vec::from_iter(
                own.into_iter().zip(&other.assumptions).map(|(own, &other)| own.or(other)),
            )
        };

        let (families, numbers) = (self.0.get(context, || Ok(Mutex::default()))?, all.numbers);
        let families = lock(&families);
        let members = families.get(&family).into_iter().flatten();
        let members = members
            .filter(|it| it.kernel.strong_count() > 0 && it.assumptions.len() == numbers.len());
        let serves =
            |it: &&Member<N>| it.key == member && widened(numbers.clone(), it) == it.assumptions;
        let found = members.clone().filter(serves).find_map(|it| Some((it.kernel.upgrade()?, it)));
        if let Some((kernel, Member { assumptions, needs, .. })) = found {
            let (needs, (_, words)) = (needs.clone(), opened(assumptions));
            drop(families);
            context.keep_loaded(&kernel);
            return Ok(Lookup::Loaded(Instance { kernel, needs, words }));
        }
        let is_open =
            |it: &Member<N>| it.assumptions.iter().any(|it| !matches!(it, Assumption::Is(_)));
        let others = members.clone().map(|it| &it.assumptions).filter(|it| **it != numbers);
        let varies =
            FxHashSet::from_iter(others).len() >= EXACT_MEMBERS || members.clone().any(is_open);
        let general = members.filter(|_| varies).fold(numbers.clone(), widened);
        let assumptions = if opened(&general).1.len() <= room { general } else { numbers };
        let (source, words) = opened(&assumptions);
        Ok(Lookup::Missing {
            source,
            words,
            identity: Identity { family, member, assumptions },
            families: self,
        })
    }

    fn add(
        &self,
        context: &Context,
        identity: Identity,
        kernel: &Arc<RawFunction>,
        needs: N,
    ) -> Result<()> {
        context.keep_loaded(kernel);
        let (Identity { family, member: key, assumptions }, kernel) =
            (identity, Arc::downgrade(kernel));
        let families = self.0.get(context, || Ok(Mutex::default()))?;
        let mut families = lock(&families);
        families.retain(|_, members| {
            members.retain(|it| it.kernel.strong_count() > 0);
            !members.is_empty()
        });
        families.entry(family).or_default().push(Member { key, assumptions, kernel, needs });
        Ok(())
    }
}
