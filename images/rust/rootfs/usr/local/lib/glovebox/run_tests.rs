//! run-rust-tests [LIBTEST_ARG...] runs the executables that build-rust-tests listed, and writes the test report.
//!
//! Each test has its own process, so an exit, abort or stack overflow fails only that test. Its
//! result comes from libtest's log file, which a solution's output cannot reach by accident.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{Command, ExitCode};

const INDEX_PATH: &str = "/tmp/.tests/index";
const REPORT_PATH: &str = "/tmp/.test-report";
const LOG_PATH: &str = "/tmp/.test-log";
const OUTPUT_PATH: &str = "/tmp/.test-output";
const MAX_MESSAGE_CHARS: usize = 4096;
/// The exit code of `cargo test` when a test fails.
const FAILURE_EXIT_CODE: u8 = 101;

/// The compiled tests of one crate, whose root is `source`.
struct Executable<'a> {
    source: &'a str,
    directory: &'a str,
    path: &'a str,
}

impl Executable<'_> {
    fn new_command(&self) -> Command {
        let mut command = Command::new(self.path);
        command.current_dir(self.directory).env("CARGO_MANIFEST_DIR", self.directory);
        command
    }

    /// Returns the names of the tests that `args` select, or an error if libtest did not complete the list.
    fn list_tests(&self, args: &[String]) -> io::Result<Result<Vec<String>, String>> {
        let output = self.new_command().args(["--list", "--format=pretty"]).args(args).output()?;
        let listing = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() || !listing.trim_end().trim_end_matches('s').ends_with(" benchmark") {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Ok(Err(format!("the executable did not list its tests ({})\n{stderr}", output.status)));
        }
        Ok(Ok(listing.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect()))
    }

    /// Runs one test, and returns its status and message.
    fn run_test(&self, name: &str, args: &[String]) -> io::Result<(&'static str, String)> {
        let select_args = |names: &'static [&str]| args.iter().filter(|arg| names.contains(&arg.as_str()));
        let output_args = select_args(&["--nocapture", "--no-capture", "--show-output"]);
        let shows_output = output_args.clone().next().is_some();
        File::create(LOG_PATH)?;
        let output_file = File::create(OUTPUT_PATH)?;
        let exit_status = (self.new_command())
            .args(["--exact", name, "--logfile", LOG_PATH, "--format=terse"])
            .args(select_args(&["--ignored", "--include-ignored"]).chain(output_args))
            .stdout(output_file.try_clone()?)
            .stderr(output_file)
            .status()?;
        let output = String::from_utf8_lossy(&fs::read(OUTPUT_PATH)?).into_owned();
        let output = output.split_once("running 1 test\n").map_or(output.as_str(), |(_, rest)| rest);
        if shows_output {
            print!("{output}");
        }
        let log = fs::read_to_string(LOG_PATH)?;
        let result = log.trim_end().strip_suffix(name).unwrap_or_default().trim_end();
        Ok(match result.split_once(": ").unwrap_or((result, "")) {
            ("ok", _) if exit_status.success() => ("ok", String::new()),
            ("ignored", reason) => ("skipped", reason.into()),
            ("failed", _) => ("failed", extract_failure(output, name)),
            _ => {
                // The runtime's own errors, such as a failed allocation, are expected on stderr.
                eprint!("{output}");
                ("failed", format!("the process ended before the test finished ({exit_status})\n{}", output.trim()))
            }
        })
    }
}

/// Returns what the test printed, including its panic message, without libtest's summary.
fn extract_failure(output: &str, name: &str) -> String {
    let text = output.split_once(&format!("---- {name} stdout ----\n")).map_or(output, |(_, rest)| rest);
    let text = text.rsplit_once("\nfailures:\n").map_or(text, |(start, _)| start);
    let lines = text.trim().lines().filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    lines.collect::<Vec<_>>().join("\n")
}

fn quote_json(text: &str) -> String {
    let escape = |c: char| if c < ' ' || c == '"' || c == '\\' { format!("\\u{:04x}", c as u32) } else { c.into() };
    format!("\"{}\"", text.chars().take(MAX_MESSAGE_CHARS).map(escape).collect::<String>())
}

/// Writes one entry of the report. Of a `message` with a panic, it keeps the part from that panic on.
fn write_entry(report: &mut File, name: &str, status: &str, message: &str) -> io::Result<()> {
    let panic_start = message.rfind("\nthread '").map_or(0, |index| index + 1);
    let (name, message) = (quote_json(name), quote_json(&message[panic_start..]));
    report.write_all(format!("{{\"name\":{name},\"status\":\"{status}\",\"message\":{message}}}\n").as_bytes())
}

fn main() -> io::Result<ExitCode> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--").collect();
    let mut report = File::options().create(true).append(true).open(REPORT_PATH)?;
    let index = fs::read_to_string(INDEX_PATH)?;
    let fields: Vec<&str> = index.split_terminator('\0').collect();
    let executables: Vec<Executable> = (fields.as_chunks().0.iter())
        .map(|&[source, directory, path]| Executable { source: source.trim_start_matches("/work/"), directory, path })
        .collect();

    let mut statuses = Vec::new();
    let mut tests = Vec::new();
    for executable in &executables {
        match executable.list_tests(&args)? {
            Ok(names) => tests.extend(names.into_iter().map(|name| (executable, name))),
            Err(message) => {
                println!("{}: {message}", executable.source);
                write_entry(&mut report, executable.source, "failed", &message)?;
                statuses.push("failed");
            }
        }
    }
    for (executable, name) in &tests {
        let is_unique = tests.iter().filter(|(_, other_name)| other_name == name).count() == 1;
        let report_name = if is_unique { name.clone() } else { format!("{}::{name}", executable.source) };
        write_entry(&mut report, &report_name, "started", "")?;
        let (status, message) = executable.run_test(name, &args)?;
        write_entry(&mut report, &report_name, status, &message)?;
        println!("{}", format!("test {report_name} ... {status}\n{message}").trim_end());
        statuses.push(status);
    }
    report.write_all(b"{\"finished\":true}\n")?;

    let [passed, failed, skipped] = ["ok", "failed", "skipped"].map(|s| statuses.iter().filter(|&&t| t == s).count());
    println!("\ntest result: {passed} passed; {failed} failed; {skipped} skipped");
    Ok(ExitCode::from(if failed == 0 { 0 } else { FAILURE_EXIT_CODE }))
}
