//! Links the recording library.
//!
//! The shared library is the first choice, since C++ in the same process then has the same buffer.
//! `LOOKBACK_LIB_DIR` or pkg-config says where it is. Without one, the static library is built from
//! the repository that this crate is in.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn installed_folder() -> Option<String> {
    let found = Command::new("pkg-config")
        .args(["--variable=libdir", "lookback"])
        .output()
        .ok()?;
    let folder = String::from_utf8(found.stdout).ok()?;
    found.status.success().then(|| folder.trim().to_owned())
}

fn run(cmake: &mut Command) {
    let status = cmake
        .status()
        .expect("building Lookback needs CMake and a C++ compiler");
    assert!(status.success(), "{cmake:?} failed");
}

fn build_static_library() -> PathBuf {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for part in ["include", "src"] {
        println!("cargo:rerun-if-changed=../../{part}");
    }
    let mut configure = Command::new("cmake");
    configure.args(["-S", "../..", "-B"]).arg(&folder);
    for part in ["TOOLS", "EXAMPLES", "PYTHON"] {
        configure.arg(format!("-DLOOKBACK_BUILD_{part}=OFF"));
    }
    run(&mut configure);
    run(Command::new("cmake")
        .arg("--build")
        .arg(&folder)
        .args(["--target", "lookback_static"]));
    folder.join("src/runtime")
}

fn main() {
    for variable in ["LOOKBACK_LIB_DIR", "PKG_CONFIG_PATH"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let (folder, kind) = match env::var("LOOKBACK_LIB_DIR").ok().or_else(installed_folder) {
        Some(folder) => (PathBuf::from(folder), "dylib"),
        None => (build_static_library(), "static"),
    };
    println!("cargo:rustc-link-search=native={}", folder.display());
    println!("cargo:rustc-link-lib={kind}=lookback");
}
