//! The functions through which the driver reaches the host. They trust nothing that they get,
//! since a script can change the built-ins that the driver uses.

use std::rc::Rc;

use rquickjs::{Coerced, Ctx, Exception, Function, Object, Result, Value};

use super::state::State;
use super::{ErrorKind, HostCall, ScriptError};

/// The name by which the script's own frames are told from the prelude's and the driver's.
pub(super) const SCRIPT_FILE: &str = "<script>";
const MAX_UNANSWERED: usize = 10_000;
const MAX_MESSAGE_BYTES: usize = 8192;

pub(super) fn object<'js>(ctx: &Ctx<'js>, state: &Rc<State>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;

    let shared = state.clone();
    let send = move |run: u32, request: u32, name: String, json: String, stack: String| {
        request_host(&shared, run, request, (name, &json), line_in(&stack)).err()
    };
    natives.set("send", Function::new(ctx.clone(), send)?)?;

    let shared = state.clone();
    let print = move |ctx: Ctx<'js>, line: String| {
        let printed = shared.meter.borrow().print(line);
        printed.map_err(|error| stop(&ctx, &shared, error))
    };
    natives.set("print", Function::new(ctx.clone(), print)?)?;

    let shared = state.clone();
    let fail = move |ctx: Ctx<'js>, code: String, message: String| -> Result<()> {
        Err(stop(&ctx, &shared, ScriptError::fatal(code, shortened(message))))
    };
    natives.set("fail", Function::new(ctx.clone(), fail)?)?;

    let shared = state.clone();
    let returned = move |run: u32, json: Option<String>| {
        shared.end(run, json.map(|json| result_of(&shared, run, &json)).transpose());
    };
    natives.set("returned", Function::new(ctx.clone(), returned)?)?;

    let shared = state.clone();
    let threw = move |run: u32, thrown: Value<'js>, from_result: bool| match described(&thrown) {
        error if error.kind == ErrorKind::Memory => shared.meter.borrow().stop(error),
        error if from_result => {
            let message = format!("the result is not plain JSON: {}", error.message);
            shared.end(run, Err(ScriptError::new(ErrorKind::InvalidOutput, message)));
        }
        error => shared.end(run, Err(error)),
    };
    natives.set("threw", Function::new(ctx.clone(), threw)?)?;
    Ok(natives)
}

/// Stops the run, with an exception that no `catch` takes.
fn stop(ctx: &Ctx<'_>, state: &State, reason: ScriptError) -> rquickjs::Error {
    state.meter.borrow().stop(reason);
    Exception::throw_internal(ctx, "stopped")
}

fn request_host(
    state: &State,
    run: u32,
    request: u32,
    (name, json): (String, &str),
    line: Option<usize>,
) -> std::result::Result<(), String> {
    let mut runs = state.runs.borrow_mut();
    let open = runs.get_mut(&run);
    let open = open.filter(|open| open.report.ended.is_none() && open.meter.stopped().is_none());
    let open = open.ok_or("the call has ended")?;
    let (bytes, limit) = (name.len() + json.len(), state.limits.value_bytes);
    if bytes > limit {
        return Err(format!("arguments of {bytes} bytes are over the limit of {limit}"));
    }
    if open.unanswered.len() >= MAX_UNANSWERED {
        return Err(format!("more than {MAX_UNANSWERED} calls are waiting at once"));
    }
    let args = serde_json::from_str(json).map_err(|error| format!("bad arguments: {error}"))?;
    open.unanswered.insert(request);
    open.report.calls.push((request, HostCall { name, args, line }));
    Ok(())
}

fn result_of(
    state: &State,
    run: u32,
    json: &str,
) -> std::result::Result<serde_json::Value, ScriptError> {
    if let Some(open) = state.runs.borrow().get(&run) {
        open.meter.count_output(json.len())?;
    }
    serde_json::from_str(json).map_err(|error| {
        ScriptError::new(ErrorKind::InvalidOutput, format!("the result is not plain JSON: {error}"))
    })
}

/// The failure behind an error of the binding.
pub(super) fn caught(ctx: &Ctx<'_>, error: rquickjs::Error) -> ScriptError {
    match error {
        rquickjs::Error::Exception => described(&ctx.catch()),
        rquickjs::Error::Allocation => out_of_memory(),
        other => ScriptError::new(ErrorKind::Exception, other.to_string()),
    }
}

pub(super) fn out_of_memory() -> ScriptError {
    ScriptError::new(ErrorKind::Memory, "the script ran out of memory")
}

fn described(thrown: &Value<'_>) -> ScriptError {
    // It is what QuickJS throws when there is no room even for an error.
    if thrown.is_null() {
        return out_of_memory();
    }
    let property = |key: &str| thrown.as_object()?.get::<_, String>(key).ok();
    let line = property("stack").and_then(|stack| line_in(&stack));
    let json = || thrown.ctx().json_stringify(thrown.clone()).ok()??.to_string().ok();
    let text = if thrown.is_object() && !thrown.is_error() { json() } else { None };
    let text = text.or_else(|| thrown.get::<Coerced<String>>().ok().map(|text| text.0));
    let code = property("code").map(shortened);
    // Any of the conversions above may have thrown.
    thrown.ctx().catch();
    match text {
        // There may have been no room for its message, or to read that.
        Some(text) if ["InternalError: out of memory", "InternalError"].contains(&&*text) => {
            out_of_memory().at(line)
        }
        None if thrown.is_error() => out_of_memory(),
        text => {
            let message = text.map_or_else(|| "an error that cannot be shown".into(), shortened);
            ScriptError { kind: ErrorKind::Exception, message, line, code }
        }
    }
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
    text
}

/// The innermost line of the script in a stack trace, whose frames end as in `<script>:3:14)`.
fn line_in(stack: &str) -> Option<usize> {
    let (_, position) = stack.split_once(SCRIPT_FILE)?;
    position.split([':', ')', '\n']).nth(1)?.parse().ok()
}
