//! Reads the declarations in PTX text.

use super::{Entry, Global, Image, Rejection};
use crate::device::GPU;
use crate::status::{INVALID_PTX, UNSUPPORTED_PTX_VERSION};

const NEWEST: (u32, u32) = (9, 0);

fn invalid(reason: &str) -> Rejection {
    (INVALID_PTX, format!("ptxas fatal   : {reason}"))
}

/// Words and brackets, without comments, strings and commas.
fn tokenise(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || "._$%:-".contains(c);
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let skipped =
            [("//", "\n"), ("/*", "*/"), ("\"", "\"")].iter().find_map(|(open, close)| {
                Some(text.strip_prefix(open)?.split_once(close).map_or("", |(_, rest)| rest))
            });
        if let Some(rest) = skipped {
            text = rest;
            continue;
        }
        let len = text.find(|c| !is_word(c)).unwrap_or(text.len()).max(first.len_utf8());
        if !first.is_whitespace() && first != ',' {
            tokens.push(&text[..len]);
        }
        text = &text[len..];
    }
    tokens
}

fn literal(token: &str) -> Option<u64> {
    match token.get(..2) {
        Some("0x" | "0f" | "0F" | "0d" | "0D") => u64::from_str_radix(&token[2..], 16).ok(),
        _ => token.parse::<i128>().ok().map(|value| value as u64),
    }
}

/// Parses `.align 4 .b8 name[12] = {1, 2}` into the variable and its alignment.
fn variable(tokens: &[&str]) -> Option<(Global, usize)> {
    let mut tokens = tokens.iter().copied().take_while(|&token| token != ";");
    let (mut width, mut lanes, mut align, mut pointer) = (None, 1, None, false);
    let name = loop {
        match tokens.next()? {
            // After `.ptr`, the alignment is that of the memory pointed to.
            ".align" => align = tokens.next()?.parse().ok().filter(|_| !pointer),
            ".attribute" => drop(tokens.find(|&token| token == ")")),
            ".v2" => lanes = 2,
            ".v4" => lanes = 4,
            token if token.starts_with(".ptr") => {
                pointer = true;
                if token.ends_with(".align") {
                    tokens.next();
                }
            }
            token if token.starts_with('.') => {
                width = width.or(token.get(2..).and_then(|bits| bits.parse::<usize>().ok()));
            }
            name => break name.to_string(),
        }
    };
    let width = width? / 8;
    let dims = tokens.by_ref().take_while(|&token| token != "=").filter_map(literal);
    let len = dims.fold(width * lanes, |len, dim| len.saturating_mul(dim as usize));
    let values = tokens.filter_map(literal).flat_map(|v| v.to_le_bytes().into_iter().take(width));
    Some((
        Global { name, len, initial: values.take(len).collect() },
        align.unwrap_or(width * lanes),
    ))
}

/// Parses from an entry's name to the start of its body.
fn entry(tokens: &[&str]) -> Option<Entry> {
    let head = &tokens[..tokens.iter().position(|&token| token == "{")?];
    let mut entry = Entry::new(head.first()?);
    let list = head.split(|&token| token == ")").next()?;
    for param in list.split(|&token| token == ".param").skip(1) {
        let (param, align) = variable(param)?;
        entry.push_param(param.len, align);
    }
    if let Some(at) = head.iter().position(|&token| token == ".maxntid") {
        entry.max_threads = head[at + 1..].iter().map_while(|t| t.parse::<u32>().ok()).product();
    }
    Some(entry)
}

fn check_header(tokens: &[&str]) -> Result<(), Rejection> {
    let after = |name| tokens.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    let version = after(".version").and_then(|version| version.split_once('.'));
    let version = version.and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
    let (major, minor) = version.ok_or_else(|| invalid("missing .version directive"))?;
    if (major, minor) > NEWEST {
        let reason = format!("unsupported .version {major}.{minor}; the newest is 9.0");
        return Err((UNSUPPORTED_PTX_VERSION, invalid(&reason).1));
    }
    let target = after(".target").ok_or_else(|| invalid("missing .target directive"))?;
    match target.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>() {
        Ok(arch) if arch <= GPU.arch => Ok(()),
        _ => Err(invalid(&format!(".target {target} cannot run on sm_{}", GPU.arch))),
    }
}

pub fn parse(text: &str) -> Result<Image, Rejection> {
    let tokens = tokenise(text);
    check_header(&tokens)?;
    let syntax = |at: &str| invalid(&format!("syntax error near {at}"));
    let mut image = Image::default();
    let (mut depth, mut in_entry) = (0, false);
    for (index, &token) in tokens.iter().enumerate() {
        let rest = &tokens[index + 1..];
        match token {
            "{" | "(" => depth += 1,
            "}" | ")" => depth -= 1,
            ".func" => in_entry = false,
            ".entry" => {
                image.entries.push(entry(rest).ok_or_else(|| syntax(token))?);
                in_entry = true;
            }
            ".global" | ".const" if depth == 0 => image.globals.extend(variable(rest).map(|v| v.0)),
            ".shared" if depth > 0 && in_entry => {
                if let (Some(entry), Some((shared, _))) = (image.entries.last_mut(), variable(rest))
                {
                    entry.static_shared += shared.len as u32;
                }
            }
            _ => {}
        }
    }
    if depth == 0 { Ok(image) } else { Err(syntax("the end of the input")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_entries_and_globals() {
        let image = parse(
            "\n // .entry no()\n.version 8.4\n.target sm_90a\n
            .global .align 4 .b8 table[8] = {1, 2};
            .visible .const .f32 one = 0f3F800000;
            .visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b,
                .param .align 16 .b8 c[32]) .maxntid 64, 2, 1
            { .shared .align 4 .b8 tile[400]; ld.global.f32 %f1, [%rd1]; }
            .entry empty() { ret; }",
        )
        .unwrap();
        let [k, empty] = &image.entries[..] else { panic!("{image:?}") };
        assert_eq!((&k.name[..], &k.params[..]), ("k", &[0..1, 8..16, 16..48][..]));
        assert_eq!((k.static_shared, k.max_threads, empty.params.len()), (400, 128, 0));
        let globals: Vec<_> = image.globals.iter().map(|g| (g.len, &g.initial[..])).collect();
        assert_eq!(globals, [(8, &[1, 2][..]), (4, &1f32.to_le_bytes())]);
    }

    #[test]
    fn rejects_what_the_driver_would() {
        let code = |text| parse(text).unwrap_err().0;
        assert_eq!(code("not ptx"), INVALID_PTX);
        assert_eq!(code(".version 9.1 .target sm_80"), UNSUPPORTED_PTX_VERSION);
        assert_eq!(code(".version 9.0 .target sm_100"), INVALID_PTX);
        assert_eq!(code(".version 9.0 .target sm_90 .entry k() {"), INVALID_PTX);
    }
}
