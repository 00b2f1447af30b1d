//! `render TEMPLATE` prints a template rendered over the tables. Rake uses it for signatures and the reference.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let template = std::env::args_os().nth(1).map(PathBuf::from).ok_or_else(|| "usage: render TEMPLATE".to_owned());
    match template.and_then(|path| cumo_codegen::Templater::default().render_file(&path)) {
        Ok(text) => {
            print!("{text}");
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
