//! Parses a module's header, variables and functions. Bodies are left as tokens.

use super::tokens::{Cursor, Parsed};
use crate::ptx::types::{Space, Type};

#[derive(Default)]
pub struct Module<'a> {
    pub version: (u32, u32),
    /// The number in `.target`, and whether a suffix ties the code to that architecture.
    pub target: (u32, bool),
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct Variable<'a> {
    pub name: &'a str,
    /// `None` for a function's parameter that is a register.
    pub space: Option<Space>,
    pub element: Type,
    /// Zero for an array of unknown size.
    pub len: usize,
    pub align: usize,
    pub initial: Vec<u8>,
    /// Where it is declared, which also tells it from others of its name.
    pub at: u32,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub at: u32,
    pub is_entry: bool,
    pub results: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
    pub max_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
    /// At its opening brace.
    pub body: Cursor<'a>,
}

/// Skips a directive that only informs a debugger or an optimiser, if one is next.
pub fn skip_annotation(cursor: &mut Cursor) -> Parsed<bool> {
    match cursor.peek() {
        ".loc" | ".file" => cursor.skip_line(),
        ".pragma" => cursor.skip_past(";")?,
        ".section" => {
            while !matches!(cursor.peek(), "{" | "") {
                cursor.take();
            }
            cursor.skip_block()?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

impl<'a> Module<'a> {
    /// Reads `.version` and `.target`, so that they can be judged before the rest.
    pub fn parse_header(&mut self, cursor: &mut Cursor<'a>) -> Parsed {
        cursor.expect(".version")?;
        let version = cursor.peek().split_once('.');
        let version = version.and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
        self.version = version.map_or_else(|| cursor.unexpected("a version"), Ok)?;
        cursor.take();
        cursor.expect(".target")?;
        let name = cursor.peek().strip_prefix("sm_").unwrap_or_default();
        let number = name.trim_end_matches(['a', 'f']);
        let arch = number.parse().or_else(|_| cursor.unexpected("an architecture"))?;
        self.target = (arch, number != name);
        cursor.take();
        while cursor.eat(",") {
            cursor.name()?;
        }
        Ok(())
    }

    pub fn parse_rest(&mut self, cursor: &mut Cursor<'a>) -> Parsed {
        let mut is_extern = false;
        loop {
            match cursor.peek() {
                "" => return Ok(()),
                ".address_size" => {
                    cursor.take();
                    cursor.expect("64")?;
                }
                ".visible" | ".weak" | ".common" | ".extern" => {
                    is_extern = cursor.take() == ".extern";
                    continue;
                }
                ".entry" | ".func" => self.functions.extend(Function::parse(cursor)?),
                ".global" | ".const" | ".shared" => {
                    let variable = Variable::parse(cursor)?;
                    cursor.expect(";")?;
                    if !is_extern || variable.space == Some(Space::Shared) {
                        self.variables.push(variable);
                    }
                }
                _ if skip_annotation(cursor)? => {}
                _ => return cursor.unexpected("a declaration that the simulator knows"),
            }
            is_extern = false;
        }
    }
}

impl<'a> Variable<'a> {
    /// Parses such as `.global .align 4 .b8 name[12] = {1, 2}`.
    pub fn parse(cursor: &mut Cursor<'a>) -> Parsed<Self> {
        let at = cursor.at();
        let space = cursor.peek().strip_prefix('.').and_then(Space::named);
        if space.is_none() && cursor.peek() != ".reg" {
            return cursor.unexpected("a state space");
        }
        cursor.take();
        let (mut element, mut lanes, mut align, mut is_pointer) = (None, 1, None, false);
        while let Some(word) = cursor.peek().strip_prefix('.') {
            cursor.take();
            match word {
                // After `.ptr`, the alignment is that of the memory pointed to.
                "align" => align = Some(cursor.count()?).filter(|_| !is_pointer).or(align),
                "attribute" => cursor.skip_past(")")?,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "ptr" => is_pointer = true,
                _ => element = element.or(Type::named(word)),
            }
        }
        let Some(element) = element else { return cursor.unexpected("a type") };
        let (name, size) = (cursor.name()?, element.bytes() * lanes);
        let mut len = size;
        while cursor.eat("[") {
            len = len.saturating_mul(if cursor.peek() == "]" { 0 } else { cursor.count()? });
            cursor.expect("]")?;
        }
        let initial = if cursor.eat("=") { initialiser(cursor, element)? } else { Vec::new() };
        let (len, align) = (len.max(initial.len()), align.unwrap_or(size).max(1));
        if len > u32::MAX as usize {
            return cursor.fail(format!("`{name}` is larger than 4 GiB"));
        }
        Ok(Variable { name, space, element, len, align, initial, at })
    }

    fn parse_list(cursor: &mut Cursor<'a>) -> Parsed<Vec<Self>> {
        let mut list = Vec::new();
        if cursor.eat("(") {
            while !cursor.eat(")") {
                if !list.is_empty() {
                    cursor.expect(",")?;
                }
                list.push(Variable::parse(cursor)?);
            }
        }
        Ok(list)
    }
}

fn initialiser(cursor: &mut Cursor, element: Type) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    while cursor.peek() != ";" {
        if !(cursor.eat("{") || cursor.eat("}") || cursor.eat(",")) {
            bytes.extend(&cursor.literal(element)?.to_le_bytes()[..element.bytes()]);
        }
    }
    Ok(bytes)
}

fn dimensions(cursor: &mut Cursor) -> Parsed<[u32; 3]> {
    let mut dimensions = [1; 3];
    for dimension in &mut dimensions {
        *dimension = cursor.count()? as u32;
        if !cursor.eat(",") {
            break;
        }
    }
    Ok(dimensions)
}

impl<'a> Function<'a> {
    /// `None` for a declaration with no body.
    fn parse(cursor: &mut Cursor<'a>) -> Parsed<Option<Self>> {
        let (at, is_entry) = (cursor.at(), cursor.take() == ".entry");
        let results = Variable::parse_list(cursor)?;
        let (name, params) = (cursor.name()?, Variable::parse_list(cursor)?);
        let (mut max_block, mut required_block) = (None, None);
        while cursor.peek() != "{" {
            if cursor.eat(";") {
                return Ok(None);
            } else if cursor.eat(".maxntid") {
                max_block = Some(dimensions(cursor)?);
            } else if cursor.eat(".reqntid") {
                required_block = Some(dimensions(cursor)?);
            } else if cursor.eat(".minnctapersm") || cursor.eat(".maxnreg") {
                cursor.count()?;
            } else if !cursor.eat(".noreturn") && !skip_annotation(cursor)? {
                return cursor.unexpected("a body, or a directive that the simulator knows");
            }
        }
        let body = *cursor;
        cursor.skip_block()?;
        Ok(Some(Function { name, at, is_entry, results, params, max_block, required_block, body }))
    }
}
