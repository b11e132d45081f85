//! Writes code, inside which Markdown has no escapes.

pub(super) fn format_span(code: &str) -> String {
    let (code, fence) = (break_tags(code), build_fence(code, 1));
    // Markdown strips one space from each end, and a backtick at an end would join the fence.
    let needs_padding = !code.trim_matches(' ').is_empty()
        && (code.starts_with(['`', ' ']) || code.ends_with(['`', ' ']));
    let pad = if needs_padding { " " } else { "" };
    format!("{fence}{pad}{code}{pad}{fence}")
}

pub(super) fn format_block(code: &str) -> String {
    let (code, fence) = (break_tags(code), build_fence(code, 3));
    let code = code.strip_suffix('\n').unwrap_or(&code);
    format!("\n{fence}\n{code}\n{fence}\n")
}

/// A run of backticks longer than any in `code`.
fn build_fence(code: &str, min_length: usize) -> String {
    let max_run_length = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(max_run_length + 1))
}

/// Puts a word joiner into each of Chat's tags, in case the server looks for tags inside code.
fn break_tags(code: &str) -> String {
    let mut parts = code.split('<');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_tag = ["chat-", "/chat-", "users/"]
            .iter()
            .any(|tag| part.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag)));
        out.extend([if is_tag { "<\u{2060}" } else { "<" }, part]);
    }
    out
}
