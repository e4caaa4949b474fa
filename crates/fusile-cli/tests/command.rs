//! Runs the command as its users do.

use fusile::{Array, Compression, DType, Npz, array};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

/// A folder that holds `a.npy`, `b.npy` and `d.npz`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = tempfile::tempdir().unwrap();
        let (a, b) = (array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]], array![[1i8, 2], [3, 4], [5, 6]]);
        a.save(folder.path().join("a.npy")).unwrap();
        b.save(folder.path().join("b.npy")).unwrap();
        Npz::save(folder.path().join("d.npz"), &[("x", a), ("y z", b)], Compression::Deflated)
            .unwrap();
        Folder(folder)
    }

    fn contents(&self) -> BTreeMap<OsString, Vec<u8>> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fusile"));
        command.args(arguments).current_dir(&self.0).env_remove("FUSILE_DEVICE");
        command
    }

    fn output(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    fn prints(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    fn complains(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &[][..]), "{arguments:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[test]
fn saves_the_result_even_over_an_input() {
    let folder = Folder::new();
    assert_eq!(folder.prints(&["run", "a + 2 * b.T", "a=a.npy", "b=b.npy", "-o", "a.npy"]), "");
    let result = Array::load(folder.0.path().join("a.npy")).unwrap();
    assert_eq!(result.dtype(), DType::Float32);
    assert_eq!(result, array![[3, 8, 13], [8, 13, 18]]);

    folder.prints(&["run", "-o", "out.npz", "-arange(2)"]);
    assert_eq!(folder.prints(&["run", "d.arr_0", "d=out.npz"]), "[ 0 -1]");
}

#[test]
fn expressions_mean_what_they_do_in_numpy() {
    let folder = Folder::new();
    for (expression, want) in [
        ("-2**2 + 2**3**2 - 7 // -2 - 7 % -2", "513"),
        ("1 | 6 ^ 3 & 2 << 1 - 1", "5"),
        ("10**30 // 10**15", "1000000000000000"),
        ("2**-1 + .5e1 + 0x10 + 1_0 + True", "32.5"),
        ("(1 + 2j) * 1j", "(-2+1j)"),
        ("(b * 2).dtype", "int8"),
        ("b.T.cumsum() * cumprod(b, 0)[1, 0]", "[ 3 12 27 33 45 63]"),
        ("cumulative_min(a, axis=1, reverse=True, exclusive=True)[0]", "[ 2.  3. inf]"),
        ("1 + 2 * a @ b[:, 0]", "[45. 99.]"),
        ("matmul(b.T, b * 20, dtype=int32)[1]", "[ 880 1120]"),
        ("einsum('ij,jk,k', a, b, [1, 0], dtype=float64)", "[22. 49.]"),
        ("tensordot(a, b, ([0, 1], [1, 0])) + tensordot(a, a) + a[0].dot(vecdot(b, b))", "415.0"),
        ("(a * pi).dtype", "float32"),
        ("(a * sqrt(2)).dtype", "float64"),
        ("a[::-1, 1:][0]", "[5. 6.]"),
        ("a[None, ..., :-1:].shape", "(1, 2, 2)"),
        ("a.shape[::-1]", "(3, 2)"),
        ("a.shape[-1] + len(a) + a.ndim + a.size", "13"),
        ("a.mT.reshape(1, -1).astype('uint8')", "[[1 4 2 5 3 6]]"),
        ("np.sum(b, axis=(0, 1), keepdims=True, dtype=np.float16)", "[[21.]]"),
        ("a.var(1, ddof=1)", "[1. 1.]"),
        ("nanmean(where(a > 2, a, nan), 1) + amin(a, 1, where=a > 4, initial=9)", "[12. 10.]"),
        ("ptp(a[a > 1]) + count_nonzero(b % 2) + nancumsum([nan, 1])", "[7. 8.]"),
        ("ldexp(a[0], gcd(b[:, 1], 4)) + bitwise_count(lcm(b[:, 0], 3))", "[ 6. 34. 16.]"),
        ("fmod(-b[2], 4) + degrees(pi) + cbrt(8.)", "[181. 180.]"),
        ("where((a > 1) & (a <= 4), a, -inf).max(axis=-1)", "[3. 4.]"),
        ("array([[1, 2.5], [a[0, 0], True]])", "[[1.  2.5]\n [1.  1. ]]"),
        ("concatenate([a[0], b[0]], axis=None) * [1, 1, 1, 0, 0]", "[1. 2. 3. 0. 0.]"),
        ("stack((b[0], roll(b[0], 1)), 1)", "[[1 2]\n [2 1]]"),
        ("pad(b[0], (1, 2), mode='edge')", "[1 1 2 2 2]"),
        ("clip(arange(5), None, 2) + full(5, 1) + eye(5, k=1, dtype=int)[0]", "[1 3 3 3 3]"),
        ("linspace(0, 1, int(4e0), endpoint=False)", "[0.   0.25 0.5  0.75]"),
        ("(a[0] * 1j).conj().imag", "[-1. -2. -3.]"),
        ("zeros((0, 3))", "[]"),
        ("a[[1, 0], ::2] + a[b[0, 0] > 0, 0, [2]]", "[[7. 9.]\n [4. 6.]]"),
        ("sqrt(a[a > 3] * a[a > 3]).sum() + a[a > 3][0] + len(a[[]])", "19.0"),
        ("sort(a, None, descending=True)[argsort([3, 1, 2])]", "[5. 4. 6.]"),
        ("stack(top_k(b, 1, axis=0, mode='smallest'))", "[[[1 2]]\n\n [[0 0]]]"),
        ("sort_by_key(-b[0], a[0, :2])[1]", "[2. 1.]"),
        ("searchsorted(unique(b // 2), 2, 'right') * unique_counts(b // 2)[1]", "[3 6 6 3]"),
        ("bincount(repeat(nonzero(b > 2)[0], 2), minlength=4)", "[0 4 4 0]"),
        ("a.take([-1]) + take_along_axis(a, [[0], [2]], 1)[flatnonzero([0, 1])]", "[[12.]]"),
        ("histogram(a, 2, (0, 4))[0] + histogram(a, [0, 1, 9], weights=a)[0]", "[ 1. 24.]"),
    ] {
        assert_eq!(folder.prints(&["run", expression, "a=a.npy", "b=b.npy"]), want, "{expression}");
    }
}

#[test]
fn a_reduction_under_a_mask_is_one_kernel() {
    let plan = Folder::new().prints(&["explain", "sum(sqrt(x[x > 5]) * 2)", "x=arange(1e5)"]);
    assert!(plan.starts_with("1 kernel"), "{plan}");
}

#[test]
fn bindings_build_on_each_other() {
    let bindings = ["d=d.npz", "n=2", "e=d['y z'][:n, 0]", "w=[10, 100]", "f=e * (w * n)"];
    let arguments = [&["run", "f + d.x[:, 0] + floor(np.e)"], &bindings[..]].concat();
    assert_eq!(Folder::new().prints(&arguments), "[ 23. 606.]");
}

#[test]
fn a_caret_marks_each_mistake() {
    let folder = Folder::new();
    for (expression, carets, cause) in [
        ("a + a.T", "  ^", "cannot broadcast [2, 3] with [3, 2]"),
        ("a + sqr(a)", "    ^^^", "Did you mean 'sqrt'?"),
        ("a + c", "    ^", "unknown name 'c'. Bind it with c=FILE"),
        ("(a + 1", "^", "never closed"),
        ("a +", "   ^", "the expression ends"),
        ("2a", "^^", "not a number"),
        ("'é' × 2", "    ^", "no meaning"),
        ("a[5]", " ^^^", "index 5 is out of range"),
        ("a[a]", " ^^^", "integers or bools, not float32"),
        ("top_k(a, 1)", "^^^^^^^^^^^", "gives 2 arrays"),
        ("0 < a < 1", "      ^", "do not chain"),
        ("a and a", "  ^^^", "(a) & (b)"),
        ("sum(a, axes=0)", "       ^^^^", "has no 'axes'"),
        ("sum(a, 0.5)", "       ^^^", "expected an integer, not the number 0.5"),
        ("sum(a, 0, axis=0)", "               ^", "given twice"),
        ("a.sum(2)", "  ^^^^^^", "axis 2 is out of range"),
        ("sin()", "^^^^^", "needs the argument 'x'"),
        ("a.sum", "^^^^^", "uncalled"),
        ("[1, 2] * 2", "       ^", "array(...)"),
        ("1 / 0", "  ^", "division by zero"),
        ("9**9**9", " ^^", "too large"),
    ] {
        let message = folder.complains(&["run", expression, "a=a.npy"]);
        assert!(message.contains(cause), "{message}");
        assert!(message.ends_with(&format!("\n  {expression}\n  {carets}\n")), "{message}");
    }
}

#[test]
fn other_mistakes_name_their_cause_and_leave_the_output_whole() {
    let folder = Folder::new();
    let before = fs::read(folder.0.path().join("b.npy")).unwrap();
    fs::write(folder.0.path().join("cut.npy"), &before[..before.len() - 1]).unwrap();
    fs::write(folder.0.path().join("table.csv"), "1,2\n3,4\n").unwrap();
    for (arguments, cause) in [
        (&["x", "x=missing.npy"][..], "cannot load missing.npy"),
        (&["x", "x=cut.npy"], "cut.npy: it is truncated"),
        (&["x", "x=table.csv"], "table.csv: it is not a .npy file"),
        (&["x", "x=d.npz"], r#"take one of ["x", "y z"]"#),
        (&["x.w", "x=d.npz"], r#"no array named "w""#),
        (&["x", "x=1 +"], "in x: expected a value"),
        (&["x", "x=1", "x=2"], "bound twice"),
        (&["1", "+", "2"], "in quotes"),
        (&["1", "--device", "abacus"], "cannot use device 'abacus'"),
    ] {
        let message = folder.complains(&[&["run", "-o", "b.npy"], arguments].concat());
        assert!(message.contains(cause), "{message}");
        assert_eq!(fs::read(folder.0.path().join("b.npy")).unwrap(), before);
    }
}

#[test]
fn length_is_free_and_depth_is_limited() {
    let folder = Folder::new();
    assert_eq!(
        folder.prints(&["run", &vec!["x"; 10_000].join("+"), "x=arange(2)"]),
        "[    0 10000]"
    );
    assert_eq!(folder.prints(&["run", &format!("eye(1){}", ".T".repeat(10_000))]), "[[1.]]");
    assert_eq!(
        folder.prints(&["run", &format!("{}1{}", "abs(".repeat(100), ")".repeat(100))]),
        "1"
    );
    for opening in ["(", "[", "~", "2**", "sin(", "x["] {
        let message = folder.complains(&["run", &opening.repeat(10_000)]);
        assert!(message.contains("nests more than 100 deep") && message.len() < 400, "{message}");
    }
}

#[test]
fn explains_times_and_lists_devices() {
    let folder = Folder::new();
    let x = Array::linspace(0, 1, 100_000);
    let plan = fusile::explain(&[x.sin().sum(..)]).to_string();
    let printed = folder.prints(&["explain", "sin(linspace(0, 1, 10**5)).sum()"]);
    assert_eq!(printed.lines().count(), plan.lines().count());
    assert!(
        printed.starts_with("1 kernel on cpu") && printed.contains("1 sin, 1 sum"),
        "{printed}"
    );
    assert!(folder.prints(&["devices"]).starts_with("cpu"));

    let timed = folder.output(&["run", "--time", "--device=cpu", "a.T[0] * 2", "a=a.npy"]);
    assert_eq!(timed.stdout, b"[2. 8.]\n");
    assert!(String::from_utf8(timed.stderr).unwrap().contains("compile and run"));
}

#[test]
fn a_profile_names_each_kernel() {
    let folder = Folder::new();
    let run = |trace| folder.output(&["run", "sin(arange(1e5))", "--profile", "--trace", trace]);
    let table = String::from_utf8(run("/dev/stdout").stderr).unwrap();
    assert!(table.contains("predicted   measured") && table.contains("sin -> "), "{table}");
    assert!(String::from_utf8(run("/dev/stdout").stdout).unwrap().contains("traceEvents"));
    let failed = run("no/such/folder.json");
    assert!(String::from_utf8(failed.stderr).unwrap().contains("cannot write no/such/folder.json"));
    assert_eq!(failed.status.code(), Some(1));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::new();
    let output = folder.command(&["run", "eye(3)"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[test]
#[cfg(unix)]
fn arrays_pass_through_pipes() {
    let folder = Folder::new();
    let bytes = folder.output(&["run", "arange(3)", "-o", "/dev/stdout"]).stdout;
    let mut command = folder.command(&["run", "x * 2", "x=/dev/stdin"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&bytes).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"[0 2 4]\n");
}

#[test]
fn runs_on_a_gpu_and_emits_for_one() {
    let folder = Folder::new();
    let program = ["cumsum(a @ b, 1)", "a=a.npy", "b=b.npy"];
    let with = |arguments: &[&'static str]| [arguments, &program].concat();
    assert_eq!(
        folder.prints(&with(&["run", "--device=sim:gfx90a"])),
        folder.prints(&with(&["run"]))
    );
    assert!(folder.prints(&with(&["explain", "--device=sim:msl"])).contains(" on sim:msl"));

    let emit = |target| {
        folder.prints(&["emit", target, "-o", "out", "x * 3", "x=arange(9999, dtype=int32)"])
    };
    let read = |name| fs::read(folder.0.path().join("out").join(name)).unwrap();
    let layout = emit("--target=spirv");
    assert!(
        layout.contains("24 argument bytes, 0 spilled") && layout.contains("int32 scalar 0"),
        "{layout}"
    );
    assert_eq!(read("kernel1.spv")[..4], 0x0723_0203u32.to_ne_bytes());
    emit("--target=msl");
    assert!(String::from_utf8(read("kernel1.metal")).unwrap().contains("kernel void"));
    assert!(folder.complains(&["emit", "--target=abacus", "1"]).contains("There are spirv, msl"));
}

/// Whether `text` is `pattern`, in which `...` stands for anything.
fn matches(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return text == pattern };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).filter_map(|at| text.get(at..)).any(|tail| matches(tail, rest))
}

#[test]
fn the_manuals_commands_print_what_it_says() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let (folder, mut commands) = (Folder::new(), 0);
    let arguments = |line: &str| {
        let mut programs = ["fusile ", "cargo run --release -- "].into_iter();
        shlex::split(programs.find_map(|program| line.strip_prefix(program))?)
    };
    for page in
        docs.chain([root.join("README.md")]).filter(|x| x.extension() == Some("md".as_ref()))
    {
        for block in fs::read_to_string(page).unwrap().split("```").skip(1).step_by(2) {
            let script = block.strip_prefix("sh\n").unwrap_or_default();
            for words in script.lines().filter_map(arguments) {
                folder.prints(&Vec::from_iter(words.iter().map(String::as_str)));
                commands += 1;
            }
            for example in block.strip_prefix("console").unwrap_or_default().split("\n$ ").skip(1) {
                let (line, want) = example.split_once('\n').unwrap_or((example, ""));
                let words = arguments(line).expect("a command of Fusile's");
                let output = folder.command(&[]).args(words).output().unwrap();
                let got = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
                assert!(matches(got.trim_end(), want.trim_end()), "{line}\n{got}");
                commands += 1;
            }
        }
    }
    assert!(commands >= 6);
}

#[test]
#[cfg(target_os = "linux")]
fn under_any_cap_on_memory_it_answers_or_refuses() {
    let run = |mebibytes: u32, expression: &str| {
        let script = format!("ulimit -v {}; exec \"$0\" run \"$1\"", mebibytes << 10);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_fusile"), expression]);
        let output =
            shell.env_remove("FUSILE_DEVICE").env("FUSILE_NUM_THREADS", "64").output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        match output.status.code() {
            Some(0) => Some(String::from_utf8(output.stdout).unwrap()),
            Some(1) if complaint.contains("out of memory") => None,
            _ => panic!("{expression} in {mebibytes} MiB: {}: {complaint}", output.status),
        }
    };
    let caps = (150..600).step_by(45).chain([2000]);
    let results = Vec::from_iter(caps.map(|cap| run(cap, "sort(-arange(4 * 10**6))[0]")));
    assert!(results[0].is_none() && results[results.len() - 1].is_some());
    assert!(results.iter().flatten().all(|text| text == "-3999999\n"));
    for expression in [
        "sort(arange(10**9))",
        "bincount([10**9])",
        "repeat([1, 2], [10**9, 1])",
        "broadcast_to(1, (6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6))",
    ] {
        assert_eq!(run(1000, expression), None, "{expression}");
    }
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    let before = folder.contents();
    for output in ["-o a.npy", "-o d.npz", "-o new.npy", "--trace a.npy"] {
        // The limit on a file's size is an error if its signal is ignored, and otherwise fatal.
        for (trap, signal) in [("trap '' XFSZ;", None), ("", Some(libc::SIGXFSZ))] {
            let line = format!("{trap} ulimit -c 0; ulimit -f 0; exec $0 run 'eye(9)' {output}");
            let mut shell = Command::new("sh");
            shell.args(["-c", &line, env!("CARGO_BIN_EXE_fusile")]).current_dir(&folder.0);
            let status = shell.output().unwrap().status;
            assert_eq!((status.success(), status.signal()), (false, signal), "{line}");
            assert_eq!(folder.contents(), before, "{line}");
        }
    }
}

#[test]
fn a_signal_during_a_save_leaves_no_temporary_file() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let folder = Folder::new();
        let count = || fs::read_dir(&folder.0).unwrap().count();
        let mut command = folder.command(&["run", "arange(2e7)", "-o", "a.npy"]);
        // SAFETY: `signal` is async-signal-safe. A background job inherits some as ignored.
        unsafe {
            command.pre_exec(move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        while count() == 3 {
            assert_eq!(
                child.try_wait().unwrap(),
                None,
                "it ended before a temporary file was seen"
            );
            std::thread::yield_now();
        }
        // SAFETY: `kill` takes no pointer, and the child has not been waited for, so the id is its own.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        let status = child.wait().unwrap();
        let elements = Array::load(folder.0.path().join("a.npy")).unwrap().len();
        assert_eq!(count(), 3);
        // The save may have finished first.
        assert!(elements == 20_000_000 || (elements, status.signal()) == (6, Some(signal)));
    }
}

#[test]
fn a_check_of_the_devices_reports_a_planted_fault() {
    let mut command = Folder::new().command(&["devices", "--check"]);
    // Only the double's first CUDA device is left.
    let absent =
        [("FUSILE_HIP", "/nowhere"), ("FUSILE_VULKAN", "/nowhere"), ("CUDA_VISIBLE_DEVICES", "0")];
    let output = command
        .current_dir("/")
        .envs(absent)
        .env("FUSILE_DOUBLE_FAULT", "exchanges")
        .output()
        .unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.starts_with("fusile 0.") && !output.status.success(), "{report}");
    let lines = ["FAILED    exchanges within a subgroup: ", "passed    maths functions in float64"];
    assert!(lines.iter().all(|line| report.contains(line)), "{report}");
}
