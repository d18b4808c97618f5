//! Makes a template pay for the whole of each value that it uses.
//!
//! MiniJinja charges fuel only for a list's outer items. Forty lines of `set a = [a, a]` then make
//! a value that takes days to compare, and a namespace that holds itself overflows the stack. So
//! the compiled template gets a call to a filter wherever a value is made, read or stored.

use std::{collections::BTreeMap, sync::Arc};

use minijinja::{
    Environment, Error, ErrorKind, State, Template, Value,
    machinery::{Instruction, Instructions, eval, get_compiled_template, make_string_output},
    value::ValueKind,
};

use super::printing::Printer;

/// One unit pays for an instruction, an item or 64 bytes. The kit's scripts use about a thousand.
const FUEL: u64 = 500_000;
const BYTES_FOR_A_UNIT: usize = 64;
const DEEPEST_VALUE: usize = 32;

/// No template can spell these names.
const WEIGH: &str = "(weigh)";
const COPY: &str = "(copy)";

pub(super) fn install(environment: &mut Environment) {
    environment.set_fuel(Some(FUEL));
    environment.add_filter(WEIGH, |state: &State, value: &Value| {
        weigh(state, value, 0).map(|()| value.clone())
    });
    environment.add_filter(COPY, copy);
}

pub(super) fn render(
    environment: &Environment,
    template: &Template,
    variables: Value,
    printer: &Arc<Printer>,
) -> Result<String, Error> {
    let compiled = get_compiled_template(template);
    let mut output = String::new();
    eval(
        environment,
        &metered(&compiled.instructions, printer),
        variables,
        &BTreeMap::new(),
        &mut make_string_output(&mut output),
        compiled.initial_auto_escape.clone(),
    )?;
    Ok(output)
}

/// Each longer form goes after the end and is jumped to, so that no other jump's target moves.
fn metered<'a>(original: &Instructions<'a>, printer: &Arc<Printer>) -> Instructions<'a> {
    let steps = Vec::from_iter((0..).map_while(|at| original.get(at)));
    let line = |at| original.get_line(at).unwrap_or_default() as u16;
    let mut metered = Instructions::new(original.name(), original.source());
    for (at, &step) in (0..).zip(&steps) {
        metered.add_with_line(step.clone(), line(at));
    }
    metered.add(Instruction::Jump(u32::MAX));
    for (at, step) in (0..).zip(steps) {
        let previous = u32::checked_sub(at, 1).and_then(|before| original.get(before));
        let longer = (printer.longer_form(step, previous, line(at))).or_else(|| longer_form(step));
        let mut longer = longer.into_iter().flatten();
        let Some(first) = longer.next() else {
            continue;
        };
        let start = metered.add_with_line(first, line(at));
        for step in longer.chain([Instruction::Jump(at + 1)]) {
            metered.add_with_line(step, line(at));
        }
        if let Some(step) = metered.get_mut(at) {
            *step = Instruction::Jump(start);
        }
    }
    metered
}

fn longer_form<'a>(step: &Instruction<'a>) -> Option<Vec<Instruction<'a>>> {
    use Instruction::*;
    let apply = |filter| ApplyFilter(filter, Some(1), !0);
    match step {
        LoadConst(value) if value.as_object().is_none() || value.is_kwargs() => None,
        LoadConst(_) | Lookup(_) | BuildList(_) | BuildTuple(_) | BuildMap(_) | Add | Mul
        | ApplyFilter(..) | CallFunction(..) => Some(vec![step.clone(), apply(WEIGH)]),
        SetAttr(_) => Some(vec![Swap, apply(COPY), Swap, step.clone()]),
        _ => None,
    }
}

fn weigh(state: &State, value: &Value, depth: usize) -> Result<(), Error> {
    if depth > DEEPEST_VALUE {
        let problem = "the value is nested too deeply";
        return Err(Error::new(ErrorKind::InvalidOperation, problem));
    }
    let bytes = value.as_str().map_or(0, str::len);
    state.consume_fuel(1 + (bytes / BYTES_FOR_A_UNIT) as u64)?;
    let is_map = value.kind() == ValueKind::Map;
    if is_map || is_list(value) {
        for item in value.try_iter().into_iter().flatten() {
            weigh(state, &item, depth + 1)?;
            if is_map {
                weigh(state, &value.get_item(&item)?, depth + 1)?;
            }
        }
    }
    Ok(())
}

/// The value has just been weighed. Its copy holds no namespace, so none can come to hold itself.
fn copy(value: &Value) -> Result<Value, Error> {
    if is_list(value) {
        return value.try_iter()?.map(|item| copy(&item)).collect();
    }
    if value.kind() != ValueKind::Map {
        return Ok(value.clone());
    }
    let mut entries = BTreeMap::new();
    for key in value.try_iter()? {
        entries.insert(copy(&key)?, copy(&value.get_item(&key)?)?);
    }
    Ok(Value::from_object(entries))
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}
