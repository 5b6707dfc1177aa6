//! Generates kernels: one that tries forms in turn, and random ones with control flow.

use super::forms::{Accuracy, Form, PROLOGUE};
use super::values::{self, fraction_bits, register_bits};
use fastrand::Rng;

/// The kernel `k(inputs, outputs, scratch)`. Inputs and outputs are rows, with a word per thread.
#[derive(Clone)]
pub struct Case {
    pub ptx: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub inputs: Vec<u64>,
    pub output_rows: usize,
}

/// How a random kernel mixes each result into its first output, since registers are soon overwritten.
pub const MIXING: &str = "mad.lo.u64 %digest, %digest, 1000003, %tx0;";

/// A random kernel's blocks pass values through this much dynamic shared memory.
pub const DYNAMIC_SHARED: usize = 1024;

impl Case {
    fn new(arch: u32, grid: [u32; 3], block: [u32; 3]) -> Case {
        let ptx = format!(
            ".version 8.0\n.target sm_{arch}\n.address_size 64\n.extern .shared .align 16 .b8 passed[];\n\
             .visible .entry k(.param .u64 inputs, .param .u64 outputs, .param .u64 scratch)\n\
             .maxntid 128, 1, 1 .minnctapersm 1\n{{{PROLOGUE}"
        );
        Case { ptx, grid, block, inputs: Vec::new(), output_rows: 0 }
    }

    pub fn threads(&self) -> usize {
        self.grid.iter().chain(&self.block).product::<u32>() as usize
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.ptx.extend([text.as_ref(), "\n"]);
    }

    /// Declares a register with a name that no other has.
    fn declare(&mut self, ty: &str) -> String {
        let name = format!("%v{}_", self.ptx.len());
        let ty = if ty == "pred" { ty.into() } else { format!("b{}", register_bits(ty)) };
        self.line(format!(".reg .{ty} {name};"));
        name
    }

    fn input(&mut self, ty: &str, value: impl FnMut() -> u64) -> String {
        let (register, offset) = (self.declare(ty), 8 * self.inputs.len());
        self.inputs.extend(std::iter::repeat_with(value).take(self.threads()));
        self.line(match register_bits(ty) {
            1 => format!("ld.global.u32 %tr0, [%in+{offset}]; setp.ne.u32 {register}, %tr0, 0;"),
            bits => format!("ld.global.nc.b{bits} {register}, [%in+{offset}];"),
        });
        register
    }

    fn output(&mut self, ty: &str, register: &str) {
        let offset = 8 * self.threads() * self.output_rows;
        self.output_rows += 1;
        self.line(match register_bits(ty) {
            1 => format!("selp.u32 %tr0, 1, 0, {register}; st.global.u32 [%out+{offset}], %tr0;"),
            bits => format!("st.global.cs.b{bits} [%out+{offset}], {register};"),
        });
    }

    /// Each form has a row of inputs for each operand, and a row of outputs.
    pub fn of_forms(rng: &mut Rng, arch: u32, forms: &[Form], blocks: u32) -> Case {
        let mut case = Case::new(arch, [blocks, 1, 1], [128, 1, 1]);
        for form in forms {
            let mut operands = vec![case.declare(form.types[0])];
            operands
                .extend(form.types[1..].iter().map(|ty| case.input(ty, || operand(rng, form, ty))));
            // Independent operands would seldom be equal, or cancel.
            if matches!(form.types[..], [_, a, b, ..] if a == b) {
                let (threads, end) = (case.threads(), case.inputs.len());
                let first = end - threads * (form.types.len() - 1);
                let sign = if form.types[1].starts_with('f') {
                    1 << (values::bits(form.types[1]) - 1)
                } else {
                    0
                };
                for thread in (0..threads).step_by(16) {
                    case.inputs[first + threads + thread] =
                        case.inputs[first + thread] ^ (sign * rng.u64(..2));
                }
            }
            case.line(form.with(&operands));
            case.output(form.types[0], &operands[0]);
        }
        case.line("ret;\n}");
        case
    }

    /// The exact ones among `forms`, inside branches and loops, with threads trading values.
    pub fn random(seed: u64, arch: u32, forms: &[&Form]) -> Case {
        let mut rng = Rng::with_seed(seed);
        let block = rng
            .choice([[32, 1, 1], [64, 1, 1], [16, 6, 1], [128, 1, 1], [7, 7, 1], [5, 1, 1]])
            .unwrap();
        let mut case = Case::new(arch, [rng.u32(1..4), rng.u32(1..3), 1], block);
        let pools = POOLS
            .map(|ty| (0..4).map(|_| case.input(ty, || values::random(&mut rng, ty))).collect());
        let is_usable = |form: &&Form| {
            form.accuracy == Accuracy::Exact && form.types.iter().all(|ty| pool(ty).is_some())
        };
        let forms = forms.iter().copied().filter(is_usable).collect();
        let zero = case.input("b64", || 0);
        case.line(format!(".reg .b64 %digest; mov.b64 %digest, {zero};"));
        let mut writer = Writer { rng, case, forms, pools };
        writer.statements(30, 3, true);
        let (leaves, end) = (writer.register("pred"), writer.label());
        writer.case.output("b64", "%digest");
        writer.case.line(format!("@{leaves} bra {end};"));
        writer.statements(4, 2, false);
        for (ty, pool) in POOLS.iter().zip(&writer.pools) {
            pool.iter().for_each(|register| writer.case.output(ty, register));
        }
        writer.case.line(format!("{end}: ret;\n}}"));
        writer.case
    }
}

fn operand(rng: &mut Rng, form: &Form, ty: &str) -> u64 {
    loop {
        let value = values::random(rng, ty);
        let Accuracy::Approximate { sizes: [least, most], .. } = form.accuracy else {
            return value;
        };
        let size = values::number(ty, value).abs().log2();
        if !size.is_finite() || (least..=most).contains(&size) {
            return value;
        }
    }
}

/// Floats have registers of their own, so that they never hold a NaN that PTX does not fix.
const POOLS: [&str; 6] = ["pred", "b16", "b32", "b64", "f32", "f64"];

fn pool(ty: &str) -> Option<usize> {
    let name = if ty == "pred" || fraction_bits(ty).is_some() {
        ty.into()
    } else {
        format!("b{}", register_bits(ty))
    };
    POOLS.iter().position(|pool| *pool == name)
}

struct Writer<'a> {
    rng: Rng,
    case: Case,
    forms: Vec<&'a Form>,
    pools: [Vec<String>; 6],
}

impl Writer<'_> {
    fn register(&mut self, ty: &str) -> String {
        self.pools[pool(ty).unwrap()][self.rng.usize(..4)].clone()
    }

    fn label(&mut self) -> String {
        self.case.line("");
        format!("L{}", self.case.ptx.len())
    }

    fn guard(&mut self) -> String {
        format!("@{}{}", if self.rng.bool() { "!" } else { "" }, self.register("pred"))
    }

    /// `together` says that all threads of the block get here equally often.
    fn statements(&mut self, count: usize, depth: usize, together: bool) {
        for _ in 0..count {
            match self.rng.u8(..16) {
                0 | 1 if depth > 0 => self.choice(depth - 1),
                2 | 3 if depth > 0 => self.repetition(depth - 1, together),
                4 if together => self.exchange(),
                5 | 6 if together => self.within_warp(),
                _ => self.computation(),
            }
        }
    }

    fn assign(&mut self, ty: &str, value: &str) {
        let (target, bits) = (self.register(ty), register_bits(ty));
        if fraction_bits(ty).is_some() {
            self.case.line(format!(
                "setp.nan.{ty} %tp, {value}, {value}; @%tp mov.b{bits} {value}, -1;"
            ));
        }
        let (widen, ty) = match bits {
            1 => (format!("selp.u64 %tx0, 1, 0, {value};"), "pred".into()),
            _ => (format!("cvt.u64.u{bits} %tx0, {value};"), format!("b{bits}")),
        };
        let guard = if self.rng.u8(..3) == 0 { self.guard() } else { String::new() };
        self.case.line(format!("{widen} {MIXING} {guard} mov.{ty} {target}, {value};"));
    }

    fn computation(&mut self) {
        let form = *self.rng.choice(&self.forms).unwrap();
        let mut operands = vec![self.case.declare(form.types[0])];
        operands.extend(form.types[1..].iter().map(|ty| self.register(ty)));
        let is_one_instruction = form.text.matches(';').count() == 1 && !form.text.contains('{');
        if operands.len() > 2 && is_one_instruction && self.rng.u8(..4) == 0 {
            let value = values::random(&mut self.rng, form.types[2]);
            match form.types[2] {
                "pred" => {}
                "f32" => operands[2] = format!("0f{value:08X}"),
                "f64" => operands[2] = format!("0d{value:016X}"),
                _ => operands[2] = format!("{value:#x}"),
            }
        }
        self.case.line(form.with(&operands));
        self.assign(form.types[0], &operands[0]);
    }

    fn choice(&mut self, depth: usize) {
        let (guard, otherwise, end) = (self.guard(), self.label(), self.label());
        self.case.line(format!("{guard} bra {otherwise};"));
        self.statements(3, depth, false);
        self.case.line(format!("bra {end};\n{otherwise}:"));
        let count = self.rng.usize(..3);
        self.statements(count, depth, false);
        self.case.line(format!("{end}:"));
    }

    fn repetition(&mut self, depth: usize, together: bool) {
        let (together, top, end) = (together && self.rng.bool(), self.label(), self.label());
        let (turns, source) =
            (self.case.declare("b32"), if together { "2".into() } else { self.register("b32") });
        self.case.line(format!("and.b32 {turns}, {source}, 3;\n{top}:"));
        self.statements(2, depth, together);
        if !together {
            let guard = self.guard();
            self.case.line(format!("{guard} bra {end};"));
        }
        self.statements(2, depth, together);
        self.case.line(format!(
            "sub.s32 {turns}, {turns}, 1; setp.ge.s32 %tp, {turns}, 0; @%tp bra {top};\n{end}:"
        ));
    }

    /// Each thread offers a value, adds to another's, and takes a third's.
    fn exchange(&mut self) {
        let ([offered, added], taken) =
            ([(); 2].map(|()| self.register("b64")), self.case.declare("b64"));
        let threads: u32 = self.case.block.iter().product();
        let [to, from] = [(); 2].map(|()| {
            let choice = self.register("b32");
            format!("rem.u32 %tr0, {choice}, {threads}; mad.lo.u32 %tr0, %tr0, 8, %tr1;")
        });
        self.case.line(format!(
            "mov.u32 %tr1, passed; mad.lo.u32 %tr0, %thread, 8, %tr1; st.shared.b64 [%tr0], {offered}; bar.sync 0;\n\
             {to} red.shared.add.u64 [%tr0], {added}; bar.sync 0;\n\
             {from} ld.shared.b64 {taken}, [%tr0]; bar.sync 0;"
        ));
        self.assign("b64", &taken);
    }

    fn within_warp(&mut self) {
        if !self.case.block.iter().product::<u32>().is_multiple_of(32) {
            return;
        }
        let (word, flag) = (self.case.declare("b32"), self.case.declare("pred"));
        let (value, lane, vote) =
            (self.register("b32"), self.register("b32"), self.register("pred"));
        let shuffle = self.rng.choice(["idx", "bfly", "up", "down"]).unwrap();
        let bounds = (32 - (2 << self.rng.u32(..5))) << 8 | if shuffle == "up" { 0 } else { 31 };
        let poll = self.rng.choice(["all", "any", "uni"]).unwrap();
        self.case.line(match self.rng.u8(..4) {
            0 => format!("vote.sync.ballot.b32 {word}, !{vote}, -1; vote.sync.{poll}.pred {flag}, {vote}, -1;"),
            // The two sides of a branch each poll their own lanes.
            1 => format!(
                "vote.sync.ballot.b32 {word}, {vote}, -1; @!{vote} not.b32 {word}, {word};\n\
                 mov.u32 %tr0, %laneid; setp.lt.u32 %tp, %tr0, 30;\n\
                 @{vote} vote.sync.{poll}.pred {flag}, %tp, {word}; @!{vote} vote.sync.any.pred {flag}, !%tp, {word};\n\
                 bar.warp.sync -1;"
            ),
            _ => format!("shfl.sync.{shuffle}.b32 {word}|{flag}, {value}, {lane}, {bounds}, 0xffffffff;"),
        });
        self.assign("b32", &word);
        self.assign("pred", &flag);
    }
}
