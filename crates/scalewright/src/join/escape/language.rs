//! Which language a text is in.

const SHELLS: [&str; 4] = ["sh", "ash", "bash", "dash"];
/// Their files are shell assignments, whatever they are called.
const SETTINGS_FOLDERS: [&str; 3] = ["/etc/default/", "/etc/sysconfig/", "/etc/conf.d/"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::join) enum Language {
    Shell,
    CloudConfig,
    /// Such as a Talos configuration.
    Yaml,
    /// Such as Ignition's.
    Json,
    Multipart,
    /// Another language, after a line that has cloud-init fill in tags of its own.
    CloudInitJinja,
    /// A systemd unit.
    Unit,
    Toml,
    /// A script for `sed`.
    Sed,
    /// A format for `printf`.
    Printf,
    Unknown,
    /// A string that nothing reads any further, such as a program's argument.
    Data,
}

impl Language {
    /// A line such as `#cloud-config` tells. Otherwise the first that is no comment does.
    pub fn of(text: &str) -> Self {
        let is_content = |line: &&str| {
            !line.is_empty() && !["#", "{#", "{%"].iter().any(|it| line.starts_with(it))
        };
        let mut head = text
            .lines()
            .map(str::trim)
            .take_while(|line| !is_content(line));
        if let Some(language) = head.find_map(Self::declared_by) {
            return language;
        }
        let line = text
            .lines()
            .map(str::trim)
            .find(is_content)
            .unwrap_or_default();
        let key = line
            .split_once(':')
            .map(|(key, _)| key.to_ascii_lowercase());
        match key.as_deref() {
            Some("content-type" | "mime-version") => Self::Multipart,
            _ if line.starts_with('{') && !line.starts_with("{{") => Self::Json,
            _ if line == "---" => Self::Yaml,
            Some(key) if !key.contains([' ', '=', '[']) => Self::Yaml,
            _ if ["[Unit]", "[Service]"].contains(&line) => Self::Unit,
            _ if line.starts_with("[settings") => Self::Toml,
            _ => Self::Unknown,
        }
    }

    pub fn declared_by(text: &str) -> Option<Self> {
        match text.lines().next()?.trim_end() {
            "#cloud-config" => Some(Self::CloudConfig),
            "#cloud-boothook" => Some(Self::Shell),
            "## template: jinja" | "## template:jinja" => Some(Self::CloudInitJinja),
            line => match line.strip_prefix("#!")?.split(' ').any(is_shell) {
                true => Some(Self::Shell),
                false => Some(Self::Unknown),
            },
        }
    }

    /// By a file's path or name.
    pub(super) fn of_file(path: &str) -> Option<Self> {
        let is_setting = SETTINGS_FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder));
        match path.rsplit_once('.').map(|(_, extension)| extension) {
            Some("sh" | "bash" | "env") => Some(Self::Shell),
            Some("yaml" | "yml" | "json") => Some(Self::Yaml),
            Some("toml") => Some(Self::Toml),
            Some("service") => Some(Self::Unit),
            _ if path.contains(".service.d/") => Some(Self::Unit),
            _ => is_setting.then_some(Self::Shell),
        }
    }
}

pub(super) fn is_shell(program: &str) -> bool {
    SHELLS.contains(&program.rsplit('/').next().unwrap_or_default())
}

/// Whether the word after these is shell code, as after `sh -c`.
pub(super) fn takes_code(words: &[&str]) -> bool {
    match words {
        [.., "eval" | "trap"] => true,
        [before @ .., flag] if flag.starts_with('-') && flag.ends_with('c') => {
            before.iter().any(|word| is_shell(word) || *word == "su")
        }
        _ => false,
    }
}
