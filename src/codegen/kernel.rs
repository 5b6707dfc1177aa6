//! One kernel: its parameters, its threads, and its control flow.

use super::bf16::{ROUNDS_TO_BF16, with_bf16_by_integers};
use super::listing::{Listing, Operand, OperandList};
use super::math;
use super::number::{PtxInteger, PtxNumber, Scalar, Stored};
use super::pointer::{Base, Pointer, ReadOnly, Shared, Space};
use super::value::{Predicate, Value, assign};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

/// Threads in a warp.
pub(crate) const WARP: usize = 32;
/// The shared memory that a block may have on every GPU.
#[cfg(feature = "fft")]
pub(crate) const PORTABLE_SHARED_BYTES: usize = 48 << 10;
#[cfg(feature = "fft")]
pub(crate) const REGISTERS_PER_MULTIPROCESSOR: usize = 64 << 10;

/// The text of a module with one kernel.
///
/// The kernel's parameters are two arrays of 64-bit words: the addresses that it asked for with
/// [`Kernel::array`], then the numbers that it asked for with [`Kernel::parameter`], if any.
pub(crate) struct Ptx {
    pub name: String,
    /// The first architecture that has its instructions.
    target: u32,
    /// Up to the kernel's brace, and from there on.
    head: String,
    body: String,
}

/// Waits until the grid before has ended, and its writes can be seen. The return is never taken. It is there so that
/// no load of what the compiler takes for constant moves up past the wait.
const WAIT: &str = "\t{\n\t.reg .pred never;\n\t.reg .b32 blocks;\n\tgriddepcontrol.wait;\n\
    \tmov.u32 blocks, %nctaid.x;\n\tsetp.eq.u32 never, blocks, 0;\n\t@never ret;\n\t}\n";

#[derive(Default)]
struct PtxModule {
    listing: Listing,
    /// How many words each of the two parameters has.
    words: [Cell<usize>; 2],
    declarations: RefCell<Vec<String>>,
    directives: RefCell<String>,
}

const PARAMETERS: [&str; 2] = ["addresses", "numbers"];

/// One of the launch's first numbers, which a kernel [reserves](Kernel::reserve_parameters).
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) struct Parameter {
    pub word: usize,
    /// Whether it is sure to be.
    pub is_even: bool,
}

/// The kernel that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'k> {
    module: &'k PtxModule,
    /// Invariant, as a value's is.
    kernel: PhantomData<fn(&'k ()) -> &'k ()>,
}

impl Ptx {
    /// The generation whose text runs on every GPU.
    pub const PORTABLE: u32 = 5;
    /// From this one on, a grid can be set up while the one before it ends. Each kernel then starts with a wait.
    pub const STARTS_EARLY: u32 = 9;

    /// Runs `write` once, and returns the kernel that it wrote. `name` is an identifier.
    pub fn emit(name: String, write: impl for<'k> FnOnce(Kernel<'k>)) -> Self {
        let module = PtxModule::default();
        write(Kernel { module: &module, kernel: PhantomData });
        let used = PARAMETERS.iter().zip(&module.words).filter(|(_, words)| words.get() > 0);
        let parameters: Vec<_> = used
            .map(|(name, words)| format!(".param .align 8 .b8 {name}[{}]", 8 * words.get()))
            .collect();
        let helpers = math::declarations(&module.listing);
        let target = if module.listing.needs_pascal.get() { 60 } else { 50 };
        let head = format!(
            "{helpers}{}\n.visible .entry {name}({})\n{}",
            module.declarations.take().concat(),
            parameters.join(", "),
            module.directives.take(),
        );
        Self { name, target, head, body: module.listing.finish() }
    }

    /// Its text for the GPUs from this major compute capability on.
    pub fn text(&self, generation: u32) -> String {
        let Self { head, body, .. } = self;
        let target = self.target.max(10 * generation.min(Self::STARTS_EARLY));
        let wait = if generation >= Self::STARTS_EARLY { WAIT } else { "" };
        let text = format!(
            ".version 8.4\n.target sm_{target}\n.address_size 64\n\n{head}{{\n{wait}{body}\tret;\n}}\n"
        );
        if generation >= ROUNDS_TO_BF16 { text } else { with_bf16_by_integers(&text) }
    }
}

impl<'k> Kernel<'k> {
    pub(super) fn listing(self) -> &'k Listing {
        &self.module.listing
    }

    pub fn constant<T: Scalar>(self, value: T) -> Value<'k, T> {
        Value::new(self.listing(), value.constant())
    }

    /// The guard of an access that every thread makes.
    pub fn always(self) -> Predicate<'k> {
        self.constant(true)
    }

    fn next_word<T: PtxNumber>(self, parameter: usize) -> Value<'k, T> {
        let words = &self.module.words[parameter];
        self.word(parameter, words.replace(words.get() + 1))
    }

    fn word<T: PtxNumber>(self, parameter: usize, word: usize) -> Value<'k, T> {
        let place = format!("[{}+{}]", PARAMETERS[parameter], 8 * word);
        Value::computed(self.listing(), format_args!("ld.param.{}", T::TYPE), place)
    }

    /// The launch's next address.
    pub fn array<T: Stored, S: Space>(self) -> Pointer<'k, T, S> {
        let generic = self.next_word::<u64>(0).operand;
        let global = Value::computed(self.listing(), format_args!("cvta.to.global.u64"), generic);
        Pointer::new(Base::Wide(global))
    }

    /// The launch's next address, taken as a number. Unlike a parameter, it may change with each run.
    pub(super) fn argument<T: PtxNumber>(self) -> Value<'k, T> {
        self.next_word(0)
    }

    /// The launch's next number, from the low bits of its word.
    pub fn parameter<T: PtxNumber>(self) -> Value<'k, T> {
        self.next_word(1)
    }

    /// Sets the launch's first numbers aside for [`Self::reserved`].
    pub fn reserve_parameters(self, count: usize) {
        assert_eq!(self.module.words[1].replace(count), 0);
    }

    pub fn reserved<T: PtxNumber>(self, word: usize) -> Value<'k, T> {
        self.word(1, word)
    }

    /// A number that is compiled in, unless it has a parameter.
    pub fn count(self, fixed: usize, parameter: Option<Parameter>) -> Value<'k, u32> {
        parameter.map_or_else(|| self.constant(fixed as u32), |it| self.reserved(it.word))
    }

    /// Constants that are loaded with the kernel, aligned for any access. Equal tables stay apart, so
    /// that ptxas does not hold what it has loaded from one in registers for the other.
    pub fn table<T: Stored>(self, values: impl Iterator<Item = T>) -> Pointer<'k, T, ReadOnly> {
        let name = format!("table{}", self.module.declarations.borrow().len());
        self.declare(table_declaration(&name, values));
        Pointer::new(Base::Wide(Value::computed(self.listing(), format_args!("mov.u64"), name)))
    }

    /// A table that the kernel has once, however often it asks for this name.
    #[cfg(feature = "expr")]
    pub(super) fn named_table<T: Stored>(
        self,
        name: &str,
        values: impl Iterator<Item = T>,
    ) -> Pointer<'k, T, ReadOnly> {
        let declaration = table_declaration(name, values);
        if !self.module.declarations.borrow().contains(&declaration) {
            self.declare(declaration);
        }
        Pointer::new(Base::Wide(Value::computed(self.listing(), format_args!("mov.u64"), name)))
    }

    /// Puts `text` before the kernel, and after all that has been declared so far.
    pub(super) fn declare(self, text: String) {
        self.module.declarations.borrow_mut().push(text);
    }

    /// The start of the shared memory that the launch gives each block.
    pub fn shared<T: Stored>(self) -> Pointer<'k, T, Shared> {
        const DECLARATION: &str = ".extern .shared .align 16 .b8 shared_bytes[];\n";
        let mut declarations = self.module.declarations.borrow_mut();
        if !declarations.iter().any(|declared| declared == DECLARATION) {
            declarations.push(DECLARATION.into());
        }
        Pointer::new(Base::Narrow(self.special("shared_bytes")))
    }

    /// Promises blocks of at most `threads`, and asks for few enough registers that `blocks` of
    /// them fit on a multiprocessor.
    pub fn bound_launches(self, threads: usize, blocks: usize) {
        self.module
            .directives
            .replace(format!(".maxntid {threads}, 1, 1\n.minnctapersm {blocks}\n"));
    }

    fn special(self, name: &str) -> Value<'k, u32> {
        Value::computed(self.listing(), format_args!("mov.u32"), name)
    }

    /// The thread's x and y in its block.
    pub fn thread(self) -> [Value<'k, u32>; 2] {
        ["%tid.x", "%tid.y"].map(|name| self.special(name))
    }

    /// The block's width and height.
    pub fn block_size(self) -> [Value<'k, u32>; 2] {
        ["%ntid.x", "%ntid.y"].map(|name| self.special(name))
    }

    /// The block's place in a grid of one row.
    pub fn block(self) -> Value<'k, u32> {
        self.special("%ctaid.x")
    }

    pub fn block_count(self) -> Value<'k, u32> {
        self.special("%nctaid.x")
    }

    /// Waits for the whole block, whose shared memory is then up to date.
    pub fn barrier(self) {
        self.listing().line(format_args!("\tbar.sync 0;"));
    }

    /// Like [`Self::barrier`], for one whole warp.
    pub fn warp_barrier(self) {
        self.listing().line(format_args!("\tbar.warp.sync -1;"));
    }

    /// Threads run what `body` writes only where `condition` holds. It is `Fn`, so that no value
    /// which the others lack can leave it.
    pub fn when(self, condition: Predicate<'k>, body: impl Fn()) {
        let (listing, end) = (self.listing(), self.listing().label());
        listing.guarded((!condition).operand, format_args!("bra {end}"));
        body();
        listing.line(format_args!("{end}:"));
    }

    /// Writes the `body` of each item where its guard holds, with one branch for all that have the same. Given a guard
    /// for each store, ptxas makes a branch of each.
    #[cfg(feature = "fft")]
    pub fn each_when<T>(self, mut items: Vec<(Predicate<'k>, T)>, body: impl Fn(&T)) {
        while let Some(&(guard, _)) = items.first() {
            let alike = Vec::from_iter(items.extract_if(.., |it| it.0.operand == guard.operand));
            self.when(guard, || alike.iter().for_each(|(_, item)| body(item)));
        }
    }

    /// The values that `branch(true)` writes where `condition` holds, and `branch(false)` elsewhere.
    /// No other value may leave a branch.
    pub fn either<T: PtxNumber>(
        self,
        condition: Predicate<'k>,
        mut branch: impl FnMut(bool) -> Vec<Value<'k, T>>,
    ) -> Vec<Value<'k, T>> {
        if let Operand::Constant(_, holds) = condition.operand {
            return branch(holds == 1);
        }
        let listing = self.listing();
        let (otherwise, end) = (listing.label(), listing.label());
        listing.guarded((!condition).operand, format_args!("bra {otherwise}"));
        let results = Vec::from_iter(branch(true).into_iter().map(Value::copied));
        listing.line(format_args!("\tbra {end};\n{otherwise}:"));
        assign(&results, &branch(false));
        listing.line(format_args!("{end}:"));
        results
    }

    /// Like [`Self::repeat`], for a `count` of at least 1 that all threads share. So `body` may have
    /// barriers, and its values may be used afterwards.
    pub fn rounds<T: PtxNumber>(
        self,
        count: Value<'k, u32>,
        initial: Vec<Value<'k, T>>,
        body: impl FnOnce(Value<'k, u32>, &[Value<'k, T>]) -> Vec<Value<'k, T>>,
    ) -> Vec<Value<'k, T>> {
        let (round, listing) = (self.constant(0).copied(), self.listing());
        let (carried, start) =
            (Vec::from_iter(initial.into_iter().map(Value::copied)), listing.label());
        listing.line(format_args!("{start}:"));
        assign(&carried, &body(round, &carried));
        assign(&[round], &[round + 1]);
        listing.guarded(round.is_below(count).operand, format_args!("bra {start}"));
        carried
    }

    /// Keeps ptxas from unrolling the loop whose body starts here.
    #[cfg(feature = "expr")]
    pub fn forbid_unrolling(self) {
        self.listing().line(format_args!("\t.pragma \"nounroll\";"));
    }

    /// A loop on the device, over `first`, `first + step` and so on below `end`. `body` takes the
    /// index and the values that the last round gave, and the loop returns those of its last.
    pub fn repeat<I: PtxInteger, T: PtxNumber, const N: usize>(
        self,
        [first, end, step]: [Value<'k, I>; 3],
        initial: [Value<'k, T>; N],
        body: impl Fn(Value<'k, I>, [Value<'k, T>; N]) -> [Value<'k, T>; N],
    ) -> [Value<'k, T>; N] {
        let (index, carried) = (first.copied(), initial.map(Value::copied));
        let (listing, start) = (self.listing(), self.listing().label());
        listing.line(format_args!("{start}:"));
        self.when(index.is_below(end), || {
            assign(&carried, &body(index, carried));
            assign(&[index], &[index + step]);
            listing.line(format_args!("\tbra {start};"));
        });
        carried
    }

    /// [`Self::repeat`] with nothing to carry.
    pub fn for_each<I: PtxInteger>(self, range: [Value<'k, I>; 3], body: impl Fn(Value<'k, I>)) {
        self.repeat::<I, u32, 0>(range, [], |index, nothing| {
            body(index);
            nothing
        });
    }
}

fn table_declaration<T: Stored>(name: &str, values: impl Iterator<Item = T>) -> String {
    let values: Vec<_> = values.map(T::constant).collect();
    let (kind, len, values) = (T::TYPE, values.len(), OperandList(&values));
    format!(".global .align 16 .{kind} {name}[{len}] = {{{values}}};\n")
}
