//! Every form of instruction that one thread can check alone, kept clear of what PTX leaves open.

/// What a form's text may use. Each thread has 32 bytes at `%global`, `%shared` and `%local`.
pub const PROLOGUE: &str = "
    .reg .pred %tp; .reg .b16 %th<4>; .reg .b32 %tr<4>, %thread, %index, %shared;
    .reg .b64 %tx<2>, %in, %out, %global, %local;
    .shared .align 16 .b8 slots[4096];
    .local .align 16 .b8 frame[32];
    mov.u32 %tr0, %tid.y; mov.u32 %tr1, %ntid.x; mov.u32 %tr2, %tid.x;
    mad.lo.u32 %thread, %tr0, %tr1, %tr2;
    mov.u32 %tr0, %ntid.y; mul.lo.u32 %tr1, %tr0, %tr1;
    mov.u32 %tr0, %ctaid.y; mov.u32 %tr2, %nctaid.x; mov.u32 %tr3, %ctaid.x;
    mad.lo.u32 %tr0, %tr0, %tr2, %tr3; mad.lo.u32 %index, %tr0, %tr1, %thread;
    ld.param.u64 %in, [inputs]; cvta.to.global.u64 %in, %in; mad.wide.u32 %in, %index, 8, %in;
    ld.param.u64 %out, [outputs]; cvta.to.global.u64 %out, %out; mad.wide.u32 %out, %index, 8, %out;
    ld.param.u64 %global, [scratch]; cvta.to.global.u64 %global, %global;
    mad.wide.u32 %global, %index, 32, %global;
    mov.u32 %shared, slots; mad.lo.u32 %shared, %thread, 32, %shared;
    mov.u64 %local, frame;
";

const INTEGERS: [&str; 6] = ["u16", "s16", "u32", "s32", "u64", "s64"];
const MODES: [&str; 4] = ["rn", "rz", "rm", "rp"];

#[derive(Clone, Copy, PartialEq)]
pub enum Accuracy {
    Exact,
    /// Exact, except that PTX does not say whether flushing comes before or after rounding.
    Flushed,
    /// The errors allowed, as powers of two, for operands whose size is between two others.
    Approximate {
        relative: f64,
        absolute: f64,
        sizes: [f64; 2],
    },
}

pub struct Form {
    /// It writes `$0` and reads `$1` and so on.
    pub text: String,
    /// Of `$0`, `$1` and so on.
    pub types: Vec<&'static str>,
    pub accuracy: Accuracy,
}

impl Form {
    pub fn with(&self, operands: &[String]) -> String {
        let numbered = operands.iter().enumerate();
        numbered.fold(self.text.clone(), |text, (index, operand)| {
            text.replace(&format!("${index}"), operand)
        })
    }
}

#[derive(Default)]
struct Forms(Vec<Form>);

impl Forms {
    fn text(&mut self, text: impl Into<String>, types: &[&'static str]) {
        let text = text.into();
        let accuracy = if text.contains(".ftz") && types[0] == "f32" {
            Accuracy::Flushed
        } else {
            Accuracy::Exact
        };
        self.0.push(Form { text, types: types.into(), accuracy });
    }

    fn plain(&mut self, opcode: impl AsRef<str>, types: &[&'static str]) {
        let operands: Vec<_> = (0..types.len()).map(|index| format!("${index}")).collect();
        self.text(format!("{} {};", opcode.as_ref(), operands.join(", ")), types);
    }

    /// Instructions whose operands, the result among them, all have one type.
    fn uniform(&mut self, names: &str, ty: &'static str, operands: usize) {
        names.split(' ').for_each(|name| self.plain(format!("{name}.{ty}"), &vec![ty; operands]));
    }

    fn integers(&mut self) {
        for (index, ty) in INTEGERS.into_iter().enumerate() {
            let (size, t) = (&ty[1..], ["%th0", "%tr0", "%tx0"][index / 2]);
            self.uniform("add sub mul.lo mul.hi min max", ty, 3);
            self.uniform("mad.lo mad.hi", ty, 4);
            self.plain(format!("shr.{ty}"), &[ty, ty, "u32"]);
            for name in ["div", "rem"] {
                let divisor = format!(
                    "add.{ty} {t}, $2, 1; setp.le.u{size} %tp, {t}, 1; selp.{ty} {t}, 3, $2, %tp;"
                );
                self.text(format!("{divisor} {name}.{ty} $0, $1, {t};"), &[ty; 3]);
            }
            for test in ["eq", "ne", "lt", "le", "gt", "ge"] {
                self.plain(format!("setp.{test}.{ty}"), &["pred", ty, ty]);
            }
            if ty.starts_with('s') {
                self.uniform("neg abs", ty, 2);
            }
            if let Some(&wide) = INTEGERS.get(index + 2) {
                self.plain(format!("mul.wide.{ty}"), &[wide, ty, ty]);
                self.plain(format!("mad.wide.{ty}"), &[wide, ty, ty, wide]);
            }
            if size != "16" {
                self.plain(format!("bfind.{ty}"), &["u32", ty]);
                self.plain(format!("bfind.shiftamt.{ty}"), &["u32", ty]);
                self.text(
                    format!(
                        "and.b32 %tr1, $2, 255; and.b32 %tr2, $3, 255; bfe.{ty} $0, $1, %tr1, %tr2;"
                    ),
                    &[ty, ty, "u32", "u32"],
                );
                for (first, second) in [("add", "addc"), ("sub", "subc")] {
                    let chain =
                        format!("{first}.cc.{ty} {t}, $1, $2; {second}.cc.{ty} {t}, $3, $4;");
                    self.text(format!("{chain} {second}.{ty} $0, {t}, 0;"), &[ty; 5]);
                }
                let chain =
                    format!("mad.lo.cc.{ty} {t}, $1, $2, $3; madc.hi.cc.{ty} {t}, $1, $2, $4;");
                self.text(format!("{chain} madc.lo.{ty} $0, $3, $4, {t};"), &[ty; 5]);
            }
        }
        self.uniform("add.sat sub.sat", "s32", 3);
        for test in ["lo", "ls", "hi", "hs"] {
            self.plain(format!("setp.{test}.u32"), &["pred", "u32", "u32"]);
        }
        for logic in ["and", "or", "xor"] {
            self.text(
                format!("setp.lt.{logic}.s32 $0, $1, $2, !$3;"),
                &["pred", "s32", "s32", "pred"],
            );
        }
    }

    fn bits(&mut self) {
        for ty in ["pred", "b16", "b32", "b64"] {
            self.uniform("and or xor", ty, 3);
            self.uniform("not mov", ty, 2);
        }
        for ty in ["b16", "b32", "b64"] {
            self.uniform("cnot", ty, 2);
            self.plain(format!("shl.{ty}"), &[ty, ty, "u32"]);
            self.plain(format!("selp.{ty}"), &[ty, ty, ty, "pred"]);
        }
        for ty in ["b32", "b64"] {
            self.uniform("brev", ty, 2);
            self.plain(format!("popc.{ty}"), &["u32", ty]);
            self.plain(format!("clz.{ty}"), &["u32", ty]);
            let text = format!(
                "and.b32 %tr1, $3, 255; and.b32 %tr2, $4, 255; bfi.{ty} $0, $1, $2, %tr1, %tr2;"
            );
            self.text(text, &[ty, ty, ty, "u32", "u32"]);
        }
        self.uniform("shf.l.wrap shf.l.clamp shf.r.wrap shf.r.clamp prmt", "b32", 4);
        for table in [0x1B, 0x96, 0xCA, 0xE8] {
            self.text(format!("lop3.b32 $0, $1, $2, $3, {table};"), &["b32"; 4]);
        }
        self.text("mov.b32 $0, {$1, $2};", &["b32", "b16", "b16"]);
        self.text("mov.b64 $0, {$1, $2};", &["b64", "b32", "b32"]);
        self.text("mov.b64 $0, {$1, $2, $3, $4};", &["b64", "b16", "b16", "b16", "b16"]);
        self.text("mov.b32 {%th0, %th1}, $1; sub.u16 $0, %th0, %th1;", &["b16", "b32"]);
        self.text("mov.b64 {%tr0, %tr1}, $1; sub.u32 $0, %tr0, %tr1;", &["b32", "b64"]);
        self.text(
            "mov.b64 {%th0, %th1, %th2, %th3}, $1; mov.b64 $0, {%th2, %th0, %th3, %th1};",
            &["b64"; 2],
        );
    }

    fn floats(&mut self) {
        for (ty, flush) in [("f32", ""), ("f32", ".ftz"), ("f64", "")] {
            let rounded = [
                ("add", 3),
                ("sub", 3),
                ("mul", 3),
                ("div", 3),
                ("fma", 4),
                ("sqrt", 2),
                ("rcp", 2),
            ];
            for (name, operands) in rounded {
                MODES
                    .iter()
                    .for_each(|mode| self.uniform(&format!("{name}.{mode}{flush}"), ty, operands));
            }
            self.uniform(&format!("neg{flush} abs{flush}"), ty, 2);
            self.uniform(&format!("min{flush} max{flush}"), ty, 3);
            for test in "eq ne lt le gt ge equ neu ltu leu gtu geu num nan".split(' ') {
                self.plain(format!("setp.{test}{flush}.{ty}"), &["pred", ty, ty]);
            }
        }
        for ty in ["f32", "f64"] {
            self.uniform("copysign", ty, 3);
            self.uniform("mad.rn", ty, 4);
            self.plain(format!("selp.{ty}"), &[ty, ty, ty, "pred"]);
            for test in ["finite", "infinite", "number", "notanumber", "normal", "subnormal"] {
                self.plain(format!("testp.{test}.{ty}"), &["pred", ty]);
            }
        }
        self.uniform("add.rn.sat mul.rn.sat min.NaN max.NaN", "f32", 3);
        self.uniform("fma.rn.sat", "f32", 4);
    }

    /// Each error is the documented one, and half a unit in the last place for the interpreter.
    fn approximations(&mut self) {
        let (none, any, moderate) = (-147.0, [-200.0, 200.0], [-60.0, 60.0]);
        for (name, ty, operands, relative, absolute, sizes) in [
            ("rcp.approx", "f32", 2, -22.4, none, any),
            ("sqrt.approx", "f32", 2, -22.4, none, any),
            ("rsqrt.approx", "f32", 2, -22.0, none, any),
            ("ex2.approx", "f32", 2, -21.6, none, any),
            ("lg2.approx", "f32", 2, -21.6, -22.0, any),
            ("sin.approx", "f32", 2, -24.0, -20.5, [-200.0, 1.65]),
            ("cos.approx", "f32", 2, -24.0, -20.5, [-200.0, 1.65]),
            ("div.approx", "f32", 3, -21.6, none, moderate),
            ("div.full", "f32", 3, -21.6, none, any),
            ("tanh.approx", "f32", 2, -10.9, none, any),
            ("rcp.approx", "f64", 2, -19.0, -1074.0, moderate),
            ("rsqrt.approx", "f64", 2, -19.0, -1074.0, moderate),
        ] {
            for flush in ["", ".ftz"] {
                if matches!(
                    (name, ty, flush),
                    ("tanh.approx", _, ".ftz") | ("rcp.approx", "f64", "")
                ) {
                    continue;
                }
                self.uniform(&format!("{name}{flush}"), ty, operands);
                let absolute = if flush.is_empty() { absolute } else { f64::max(absolute, -125.9) };
                self.0.last_mut().unwrap().accuracy =
                    Accuracy::Approximate { relative, absolute, sizes };
            }
        }
    }

    fn conversions(&mut self) {
        let integers = ["u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"];
        for (rank, integer) in integers.into_iter().enumerate() {
            for (other_rank, from) in integers.into_iter().enumerate() {
                self.plain(format!("cvt.{integer}.{from}"), &[integer, from]);
                let loses_sign = from.starts_with('s') && integer.starts_with('u');
                if rank != other_rank && (rank / 2 <= other_rank / 2 || loses_sign) {
                    self.plain(format!("cvt.sat.{integer}.{from}"), &[integer, from]);
                }
            }
            for float in ["f16", "bf16", "f32", "f64"] {
                for mode in MODES.iter().filter(|_| float != "bf16" || rank >= 2) {
                    self.plain(format!("cvt.{mode}.{float}.{integer}"), &[float, integer]);
                    self.plain(format!("cvt.{mode}i.{integer}.{float}"), &[integer, float]);
                }
            }
        }
        // Registers may be wider than the types.
        self.plain("cvt.s8.s32", &["s64", "s64"]);
        self.plain("cvt.u16.s8", &["u32", "u32"]);
        self.plain("cvt.s64.s16", &["s64", "u64"]);
        for (short, long) in
            [("f16", "f32"), ("f16", "f64"), ("bf16", "f32"), ("bf16", "f64"), ("f32", "f64")]
        {
            self.plain(format!("cvt.{long}.{short}"), &[long, short]);
            MODES
                .iter()
                .for_each(|mode| self.plain(format!("cvt.{mode}.{short}.{long}"), &[short, long]));
        }
        for ty in ["f16", "f32", "f64"] {
            MODES.iter().for_each(|mode| self.plain(format!("cvt.{mode}i.{ty}.{ty}"), &[ty; 2]));
        }
        self.uniform("cvt.sat.f32 cvt.ftz.f32 cvt.rpi.ftz.f32", "f32", 2);
        self.plain("cvt.rn.ftz.f32.f64", &["f32", "f64"]);
        self.plain("cvt.ftz.f64.f32", &["f64", "f32"]);
        self.plain("cvt.rmi.ftz.s32.f32", &["s32", "f32"]);
        for pair in ["f16x2", "bf16x2"] {
            let numbers = "max.f32 %tr0, $1, 0fFF800000; max.f32 %tr1, $2, 0fFF800000;";
            self.text(
                format!("{numbers} cvt.rn.{pair}.f32 $0, %tr0, %tr1;"),
                &["b32", "f32", "f32"],
            );
        }
    }

    fn memory(&mut self) {
        for space in ["global", "shared", "local"] {
            let fill = format!("st.{space}.v2.b64 [%{space}], {{$1, $2}};");
            for (ty, register) in [
                ("u8", "b16"),
                ("s8", "b32"),
                ("s16", "b64"),
                ("u16", "b32"),
                ("s32", "b64"),
                ("u32", "b64"),
            ] {
                self.text(
                    format!("{fill} ld.{space}.{ty} $0, [%{space}+12];"),
                    &[register, "b64", "b64"],
                );
                let change =
                    format!("st.{space}.{ty} [%{space}+4], $3; ld.{space}.b64 $0, [%{space}];");
                self.text(format!("{fill} {change}"), &["b64", "b64", "b64", register]);
            }
            for (ty, offset) in [("u8", 4), ("b16", 8)] {
                let load =
                    format!("ld.{space}.v4.{ty} {{%th0, %th1, %th2, %th3}}, [%{space}+{offset}];");
                self.text(
                    format!("{fill} {load} mov.b64 $0, {{%th3, %th0, %th1, %th2}};"),
                    &["b64"; 3],
                );
            }
            for ty in ["u8", "u16"] {
                let load = format!("ld.{space}.v2.{ty} {{%th0, %th1}}, [%{space}+4];");
                self.text(
                    format!("{fill} {load} mov.b32 $0, {{%th1, %th0}};"),
                    &["b32", "b64", "b64"],
                );
                let change = format!(
                    "st.{space}.v2.{ty} [%{space}+4], {{$3, $4}}; ld.{space}.b64 $0, [%{space}];"
                );
                self.text(format!("{fill} {change}"), &["b64", "b64", "b64", "b16", "b16"]);
            }
            let load = format!("ld.{space}.v4.f32 {{%tr0, %tr1, %tr2, %tr3}}, [%{space}];");
            self.text(format!("{fill} {load} mov.b64 $0, {{%tr3, %tr0}};"), &["b64"; 3]);
            self.text(format!("{fill} mov.b64 %tx0, 7; @!$3 ld.{space}.b64 %tx0, [%{space}+8]; mov.b64 $0, %tx0;"), &["b64", "b64", "b64", "pred"]);
            let widen = if space == "shared" { "cvt.u64.u32" } else { "mov.u64" };
            let generic = format!(
                "{widen} %tx0, %{space}; cvta.{space}.u64 %tx0, %tx0; add.u64 %tx0, %tx0, 16;"
            );
            self.text(format!("{fill} {generic} ld.b64 $0, [%tx0+-8];"), &["b64"; 3]);
        }
        let updates = [
            ("add", &["u32", "s32", "u64", "f32", "f64"][..]),
            ("min max", &["u32", "s32", "u64", "s64"]),
            ("inc dec", &["u32"]),
            ("and or xor exch cas", &["b32", "b64"]),
        ];
        for space in ["global", "shared"] {
            for (names, types) in updates {
                for (name, &ty) in
                    names.split(' ').flat_map(|name| types.iter().map(move |ty| (name, ty)))
                {
                    let (old, new) = (
                        if ty.ends_with("64") { "%tx0" } else { "%tr0" },
                        if name == "cas" { ", 5" } else { "" },
                    );
                    let update = format!(
                        "st.{space}.{ty} [%{space}], $1; atom.{space}.{name}.{ty} {old}, [%{space}], $2{new};"
                    );
                    self.text(
                        format!("{update} ld.volatile.{space}.{ty} $0, [%{space}];"),
                        &[ty; 3],
                    );
                    if name == "add" {
                        let guarded = format!(
                            "st.{space}.{ty} [%{space}], $1; @$3 red.{space}.add.{ty} [%{space}], $2;"
                        );
                        self.text(
                            format!("{guarded} ld.volatile.{space}.{ty} $0, [%{space}];"),
                            &[ty, ty, ty, "pred"],
                        );
                    }
                    if name == "exch" {
                        self.text(format!("{update} mov.{ty} $0, {old};"), &[ty; 3]);
                    }
                }
            }
        }
    }
}

/// The forms that a GPU of this architecture has.
pub fn all(arch: u32) -> Vec<Form> {
    let mut forms = Forms::default();
    let groups = [
        Forms::integers,
        Forms::bits,
        Forms::floats,
        Forms::approximations,
        Forms::conversions,
        Forms::memory,
    ];
    groups.iter().for_each(|add| add(&mut forms));
    let newer = [("tanh", 75), (".NaN", 80), ("f16x2", 80), ("bf16", 90)];
    forms.0.retain(|form| {
        newer.iter().all(|&(word, since)| arch >= since || !form.text.contains(word))
    });
    forms.0
}
