//! Compiles what NVRTC alone cannot: headers with a byte-order mark, and the standard headers.
//!
//! NVRTC first gets the files as they are. If it fails, it gets them all in memory, each under its
//! full path and with full paths in its directives, so headers that share a name stay apart.

use super::includes::{Header, Includes, Text};
use super::nvrtc::{Invocation, NamedText};
use super::text::{BOM, path_text};
use super::{Compiled, standard};
use crate::error::Result;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

/// Starts the message in which the compiler reports what a macro expands to.
const REPORT: &str = "cuguard-header ";

pub(super) fn compile(invocation: &Invocation, includes: &mut Includes) -> Result<Compiled> {
    let given = &includes.texts[..includes.in_memory];
    let given: Vec<_> =
        given.iter().map(|text| (text.path.to_string_lossy().into(), text.bytes.clone())).collect();
    let mut outcome = invocation.run(&given);
    let mut untried = includes.texts.iter().enumerate().any(|(index, text)| {
        (text.had_bom && index >= includes.in_memory)
            || text.names.iter().any(|(_, header)| matches!(header, Header::Standard(_)))
    });
    // Every turn after the first has learnt a name.
    while let Some(log) = outcome.as_ref().err().and_then(|error| error.log())
        && (std::mem::take(&mut untried) || learn_from(log, invocation, includes))
    {
        outcome = invocation.run(&stand_ins(includes, false));
    }
    outcome.map_err(|error| match error.log().is_some_and(|log| log.contains(BOM)) {
        true => error.with_note("NVRTC refuses a byte-order mark here; save the file without one"),
        false => error,
    })
}

/// Looks for names that the scan could not see, and says whether there were any.
fn learn_from(log: &str, invocation: &Invocation, includes: &mut Includes) -> bool {
    let missing =
        log.split_once("open source file \"").and_then(|(_, rest)| rest.split('"').next());
    let standard = missing.and_then(|name| Some((name, standard::find(name)?)));
    if standard.is_none() && !log.contains(BOM) {
        return false;
    }
    learn_macros(invocation, includes)
        || standard.is_some_and(|(name, header)| {
            includes.indirect.entry(name.into()).or_default().insert(Header::Standard(header))
        })
}

/// Has the compiler report the headers that macros name, and those that their macros name.
fn learn_macros(invocation: &Invocation, includes: &mut Includes) -> bool {
    let mut learnt = false;
    while includes.texts.iter().any(|text| !text.macros.is_empty()) {
        let log = match invocation.with_all_messages().run(&stand_ins(includes, true)) {
            Ok(compiled) => compiled.log,
            Err(error) => error.log().unwrap_or_default().into(),
        };
        let mut is_new = false;
        for report in log.lines().filter_map(|line| line.split_once(REPORT)?.1.split_once(' ')) {
            let (index, operand) = (report.0.parse().unwrap_or(usize::MAX), report.1);
            let name = operand.get(1..).and_then(|rest| rest.split_once(['"', '>']));
            if let Some((name, _)) = name.filter(|_| index < includes.texts.len()) {
                is_new |= includes.add_indirect(index, name, operand.starts_with('"'));
            }
        }
        if !is_new {
            break;
        }
        learnt = true;
    }
    learnt
}

/// A path as a directive can hold it.
fn spelled(path: &Path) -> Option<String> {
    let text = path_text(path).ok()?.replace(std::path::MAIN_SEPARATOR, "/");
    (!text.contains(|c: char| c == '"' || c == '>' || c.is_control())).then_some(text)
}

fn full_name(header: &Header) -> Option<String> {
    match header {
        Header::User(path) | Header::Toolkit(path) => spelled(path),
        Header::Standard(name) => Some((*name).into()),
        Header::InMemory | Header::Missing => None,
    }
}

fn stand_ins(includes: &Includes, report_macros: bool) -> Vec<NamedText> {
    let mut texts = Vec::new();
    for (index, text) in includes.texts.iter().enumerate() {
        let name = match index < includes.in_memory {
            true => Some(text.path.to_string_lossy().into()),
            // The scan also finds files that are never included, and need not be text.
            false => spelled(&text.path).filter(|_| !text.bytes.contains(&0)),
        };
        texts.extend(name.map(|name| (name, rewritten(text, report_macros.then_some(index)))));
    }
    texts.extend(standard::FILES.iter().map(|&(name, text)| (name.into(), text.into())));
    texts.extend(includes.uses_libcudacxx.then(|| (standard::USES_LIBCUDACXX.into(), Vec::new())));
    for (name, headers) in &includes.indirect {
        // A header in memory serves every place, so it cannot stand for two files.
        let targets: BTreeSet<_> = headers.iter().filter_map(full_name).collect();
        if let Some(target) = targets.first().filter(|_| targets.len() == 1)
            && !headers.iter().any(|header| matches!(header, Header::Toolkit(_)))
            && !texts.iter().any(|(taken, _)| taken == name)
        {
            texts.push((name.clone(), format!("#include \"{target}\"\n").into()));
        }
    }
    texts
}

/// With `report_as`, the text also prints what each of its macro operands expands to.
fn rewritten(text: &Text, report_as: Option<usize>) -> Vec<u8> {
    let names = text.names.iter();
    let mut edits: Vec<(Range<usize>, String)> =
        names.filter_map(|(span, header)| Some((span.clone(), full_name(header)?))).collect();
    if let Some(index) = report_as {
        edits.extend(text.macros.iter().map(|(line, tokens)| {
            let report = format!(
                "#define CUGUARD_QUOTE(...) #__VA_ARGS__\n\
                 #define CUGUARD_EXPAND(...) CUGUARD_QUOTE(__VA_ARGS__)\n\
                 #define CUGUARD_OPERAND {index} {tokens}\n\
                 #pragma message(\"{REPORT}\" CUGUARD_EXPAND(CUGUARD_OPERAND))\n\
                 #undef CUGUARD_OPERAND\n"
            );
            (*line..*line, report)
        }));
    }
    edits.sort_by_key(|(span, _)| span.start);
    let (mut bytes, mut copied) = (Vec::new(), 0);
    for (span, replacement) in edits {
        // A name may itself look like a directive.
        if span.start >= copied {
            bytes.extend([&text.bytes[copied..span.start], replacement.as_bytes()].concat());
            copied = span.end;
        }
    }
    bytes.extend(&text.bytes[copied..]);
    bytes
}
