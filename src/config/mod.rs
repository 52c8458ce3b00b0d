//! The user's settings, from `onset.toml`, and the rules that turn a job's name into variants.

mod address;
mod file;
mod gate;
mod http;
mod jobs;
mod metrics;
mod name;
mod nightly;
mod owners;
mod rule;
mod source;
mod suspects;
mod variants;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use twox_hash::XxHash3_64;

pub use self::address::{scheme_of, shown_url};
pub(crate) use self::file::{Mistake, parse as parse_toml};
pub use self::http::HttpSettings;
use self::jobs::JobSettings;
pub use self::metrics::{Combine, LogRule, MetricSources, Take};
use self::nightly::{NotifySettings, ReportSettings, RetentionSettings};
pub use self::source::{GitSource, GithubSource, ProwSource, Source};
use self::variants::VariantRules;
use crate::model::{DetectSettings, GateSettings, OwnerRule, Renames, SuspectSettings, Variants};

/// The configuration that is read from the working folder when no other is named.
pub const FILE_NAME: &str = "onset.toml";
const TRIAGE_FILE: &str = "onset-triage.toml";
/// What `onset init` writes.
pub const STARTER: &str = include_str!("../../data/starter.toml");
pub const OPENSHIFT_STARTER: &str = include_str!("../../data/openshift.toml");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub lake: Option<PathBuf>,
    /// The triage file. A loaded configuration always has one.
    pub triage: Option<PathBuf>,
    pub sources: Vec<Source>,
    pub detect: DetectSettings,
    pub suspects: SuspectSettings,
    pub gate: GateSettings,
    pub jobs: JobSettings,
    pub http: HttpSettings,
    pub report: ReportSettings,
    pub notify: NotifySettings,
    pub retention: RetentionSettings,
    pub owners: Vec<OwnerRule>,
    metrics: metrics::Metrics,
    /// What `metrics` says of where values come from.
    #[serde(skip)]
    pub metric_sources: Arc<MetricSources>,
    variants: VariantRules,
    /// Maps a test's old name, or a pattern between slashes, to its new name.
    renames: BTreeMap<String, String>,
}

impl Config {
    /// Reads `explicit`, else `onset.toml` in the working folder, else gives the defaults.
    pub fn load(explicit: Option<&Path>) -> Result<Config> {
        let path = explicit.unwrap_or(Path::new(FILE_NAME));
        match std::fs::read(path) {
            Err(error) if explicit.is_none() && error.kind() == ErrorKind::NotFound => Config::parse(path, b""),
            read => {
                Config::parse(path, &read.with_context(|| format!("cannot read the configuration {}", path.display()))?)
            }
        }
    }

    /// The settings that the file at `path` would give if it held these bytes.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Config> {
        let mut config = file::parse(path, bytes, Config::check)?;
        config.detect.metrics = metrics::rules(&config.metrics);
        config.metric_sources = Arc::new(metrics::sources(&config.metrics).unwrap_or_default());
        config.lake =
            config.lake.map(|lake| if scheme_of(&lake).is_some() { lake } else { file::resolve(path, &lake) });
        config.triage = Some(file::resolve(path, config.triage.as_deref().unwrap_or(Path::new(TRIAGE_FILE))));
        config.report.dir = config.report.dir.map(|dir| file::resolve(path, &dir));
        for source in &mut config.sources {
            if let Source::Files { path: files }
            | Source::Git(GitSource { path: files, .. })
            | Source::Prow(ProwSource { path: Some(files), .. }) = source
            {
                *files = file::resolve(path, files);
            }
        }
        Ok(config)
    }

    /// A job's release and variants. What the input states wins over the job's name.
    pub fn classify(&self, job: &str, stated_release: Option<&str>, stated: &Variants) -> (Option<String>, Variants) {
        self.variants.classify(job, stated_release, stated)
    }

    pub fn renames(&self) -> Renames {
        Renames::new(&self.renames)
    }

    /// Changes whenever a setting that bears on the analysis does, but not with comments or layout.
    pub fn fingerprint(&self) -> u64 {
        let settings = (
            env!("CARGO_PKG_VERSION"),
            variants::BUILT_IN,
            &self.detect,
            &self.suspects,
            &self.variants,
            &self.renames,
        );
        XxHash3_64::oneshot(&serde_json::to_vec(&settings).expect("every key of the settings is text"))
    }

    fn later_names<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        std::iter::successors(self.renames.get(name), |name| self.renames.get(*name)).map(String::as_str)
    }

    fn check(&self) -> Result<(), Mistake> {
        if self.lake.as_ref().is_some_and(|lake| lake.as_os_str().is_empty()) {
            return Err(Mistake::at(&["lake"], "`lake` is empty: name a folder, or leave it out"));
        }
        if self.triage.as_ref().is_some_and(|file| file.as_os_str().is_empty()) {
            return Err(Mistake::at(&["triage"], "`triage` is empty: name a file, or leave it out"));
        }
        gate::check(&self.gate)?;
        self.jobs.check()?;
        let drop = self.detect.min_drop;
        if !(0.0..=1.0).contains(&drop) {
            let cause = format!("`min_drop` is {drop}, but must be from 0 to 1: 0.05 is a fall of five points");
            return Err(Mistake::at(&["detect", "min_drop"], cause));
        }
        for (index, pattern) in self.detect.step_patterns.iter().enumerate() {
            rule::compile(pattern)
                .map_err(|cause| Mistake::at(&["detect", "step_patterns", &index.to_string()], cause))?;
        }
        for (old, new) in &self.renames {
            if let Some(pattern) = Renames::pattern_in(old) {
                rule::compile(pattern).map_err(|cause| Mistake::at(&["renames", old], cause))?;
            } else if new.trim().is_empty() {
                return Err(Mistake::at(&["renames", old], format!("{old:?} is renamed to nothing")));
            }
            if self.later_names(old).take(self.renames.len()).any(|name| name == old) {
                return Err(Mistake::at(&["renames", old], format!("the renames of {old:?} lead back to it")));
            }
        }
        nightly::check(self)?;
        owners::check(&self.owners)?;
        metrics::sources(&self.metrics)?;
        suspects::check(&self.suspects)?;
        self.variants.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Sensitivity;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(Path::new("ci/onset.toml"), text.as_bytes())
    }

    #[test]
    fn windows_files_read_like_any_other() {
        let text = "lake = 'données'\r\n[detect]\r\nsensitivity = 'high'\r\n";
        let marked = format!("\u{feff}{text}");
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        for bytes in [
            text.as_bytes().to_vec(),
            text.replace('\n', "").into_bytes(),
            marked.as_bytes().to_vec(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
        ] {
            let config = Config::parse(Path::new("ci/onset.toml"), &bytes).unwrap();
            assert_eq!(config.lake.unwrap(), Path::new("ci/données"));
            assert_eq!(config.detect.sensitivity, Sensitivity::High);
        }
        let error = Config::parse(Path::new("a.toml"), b"\nlake = 'donn\xe9es'").unwrap_err();
        assert_eq!(error.to_string(), "a.toml, line 2: not UTF-8 or UTF-16 text; save the file as UTF-8");
        let error = Config::parse(Path::new("a.toml"), &utf16(text, u16::to_le_bytes)).unwrap_err();
        assert_eq!(error.to_string(), "a.toml: it is UTF-16 with no byte-order mark; save it as UTF-8");
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_the_nearest_right_word() {
        for (text, line, cause) in [
            ("laek = 'x'", 1, "unknown key `laek`; did you mean `lake`?"),
            ("\n[detetc]", 2, "did you mean `detect`?"),
            ("[detect]\nmin-drop = 0.1", 2, "did you mean `min_drop`?"),
            ("[detect]\nsensitivity = 'HIGH'", 2, "unknown value `HIGH`; did you mean `high`?"),
            ("[detect]\nsensitivity = 'paranoid'", 2, "expected one of `low`, `normal`, `high`"),
            ("[detect]\n\nmin_drop = 5", 3, "must be from 0 to 1"),
            ("[detect]\nmin_drop = nan", 2, "must be from 0 to 1"),
            ("[detect]\nflakes_fail = 'yes'", 2, "expected a boolean"),
            ("[detect]\nstep_patterns = [\n'a',\n'(']", 4, "unclosed group"),
            ("[[sources]]\nkind = 'file'\npath = 'a'", 2, "unknown value `file`; did you mean `files`?"),
            ("[[sources]]\npath = 'a'\nknid = 'files'", 3, "unknown key `knid`; did you mean `kind`?"),
            ("[[sources]]\npath = 'a'\ntype = 'files'", 1, "the key `kind` is missing"),
            ("sources = [{ kind = 'files', path = 'a' },\n{ kind = 'files', pth = 'b' }]", 2, "did you mean `path`?"),
            ("[[sources]]\nkind = 'files'\npath = 'a'\n[[sources]]\nkind = 'files'\nPath = 'b'", 6, "mean `path`?"),
            ("[sources]\nkind = 'files'", 1, "double the brackets"),
            ("[retention]\nday = 30", 2, "did you mean `days`?"),
            ("[retention]\ndays = 0", 2, "at least 7"),
            ("[notify]\nwebhook = 'x'", 2, "`webhook_env`"),
            ("[notify]\nwebhook_env = 'https://hooks.example.com/x'", 2, "the name of an environment variable"),
            ("[report]\nurl = 'ci/reports'", 2, "must start with https://"),
            ("[report]\nissue_url = 'https://example.com/new'", 2, "{title}"),
            ("[[owners]]\nname = 'a'", 2, "needs `tests`, `paths`"),
            ("[[owners]]\nname = '$1'\ntests = 'a'", 2, "with a group"),
            ("[[owners]]\nname = 'a'\ntests = '('", 3, "unclosed group"),
            ("[[owners]]\nname = 'a'\npaths = ['!b']", 3, "cannot begin with `!`"),
            ("[[owners]]\nname = 'a'\nwebhook_env = 'https://hooks.example.com/x'", 3, "the name of an environment"),
            ("[metrics.a]\nbetter = 'more'", 2, "expected `lower` or `higher`"),
            ("[metrics.a]\nmin_change = 5", 2, "0.05 is five percent"),
            ("[metrics.a]\nfloor = -1", 2, "from 0 on"),
            ("[metrics.a]\ncount = 'x'", 1, "needs `files`"),
            ("[metrics.a]\nfiles = '*'\nfrom = 'x'", 1, "`from` with `to`"),
            ("[metrics.a]\nfiles = '*'\ncapture = 'x'", 3, "needs a group"),
            ("[metrics.duration]\nbetter = 'higher'", 1, "takes only `min_change` and `floor`"),
            ("lake = ''", 1, "is empty"),
            (r#"lake = "C:\data""#, 1, "single quotes"),
            ("[renames]\na = 'b'\nb = 'c'\nc = 'b'", 3, "lead back to it"),
            ("[renames]\n'/(a/' = 'b'", 2, "unclosed group"),
            ("[variants]\nreplcae = true", 2, "did you mean `replace`?"),
            ("[variants.platfrom]\ndefault = 'x'", 1, "did you mean `platform`?"),
            ("[variants.job]\ndefault = 'x'", 1, "cannot name a dimension"),
            ("[variants.os]\nrules = [\n{ value = 'x', word = ['y'] }]", 3, "did you mean `words`?"),
            ("[[variants.os.rules]]\nvalue = 'x'\nstep = 'minr'", 3, "did you mean `minor`?"),
            ("[variants.os]\nrules = [\n{ value = 'x', regex = '[' }]", 3, "unclosed character class"),
            ("[variants.os]\nrules = [\n{ value = '$2', regex = '(a)' }]", 3, "`$2` stands for nothing"),
            ("[variants.os]\nrules = [\n{ value = 'x', since = 'four' }]", 3, "such as \"4.12\""),
            ("[variants.os]\nrules = [\n{ value = 'x', words = ['*'] }]", 3, "no letter or digit"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("ci/onset.toml, line {line}: ")) && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_starters_parse_also_with_every_suggestion_taken_up() {
        for starter in [STARTER, OPENSHIFT_STARTER] {
            assert_eq!(parse(starter).unwrap().retention.days, None);
            let taken = |line: &'static str| {
                line.strip_prefix("# ").filter(|rest| rest.starts_with("[[") || rest.contains(" = ")).unwrap_or(line)
            };
            let all = parse(&starter.lines().map(taken).collect::<Vec<_>>().join("\n")).unwrap();
            assert!(all.sources.len() >= 4 && all.retention.days == Some(90));
        }
    }

    #[test]
    fn a_configured_path_is_beside_the_file_and_a_date_needs_no_quotes() {
        let config = parse("[[sources]]\nkind = 'prow'\npath = 'copy'\nsince = 2024-01-02\n").unwrap();
        let (path, since) = (Some("ci/copy".into()), Some("2024-01-02".into()));
        assert_eq!(config.sources, [Source::Prow(ProwSource { path, since, ..ProwSource::default() })]);
    }

    #[test]
    fn the_fingerprint_follows_only_what_bears_on_the_analysis() {
        let default = Config::default().fingerprint();
        assert_eq!(parse("# note\nlake = 'x'\n[detect]\nsensitivity = 'normal'").unwrap().fingerprint(), default);
        for text in
            ["detect.flakes_fail = true", "renames.a = 'b'", "metrics.a.floor = 1", "variants.os.default = 'linux'"]
        {
            assert_ne!(parse(text).unwrap().fingerprint(), default, "{text}");
        }
    }
}
