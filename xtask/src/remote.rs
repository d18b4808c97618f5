//! Where the clone is on the web, as its git remotes say.

use std::sync::LazyLock;

use regex::Regex;

use crate::git::{self, git};
use crate::repo::Repo;

pub struct Remote {
    /// The repository's page, which git can also fetch from. It holds no credentials.
    pub url: String,
    /// The commit that is checked out, if the remote had it when git last asked.
    pub pushed_head: Option<String>,
}

impl Remote {
    /// Of the remotes with a web address, prefers one that has this commit, and then `origin`.
    pub fn find(repo: &Repo) -> Option<Self> {
        let head = git::head(repo).ok()?;
        let ask = |args: &[&str]| git(&repo.root, args).ok();
        let names = ask(&["remote"])?;
        let remotes = names.lines().filter_map(|name| {
            // As it was written: `insteadOf` rules name this machine's mirrors and tokens.
            let url = web_address(&ask(&["config", &format!("remote.{name}.url")])?)?;
            let branches = format!("refs/remotes/{name}/");
            let holders = ask(&["for-each-ref", "--contains", &head, &branches])?;
            let pushed_head = (!holders.is_empty()).then(|| head.clone());
            Some((name, Self { url, pushed_head }))
        });
        let best = remotes.min_by_key(|(name, it)| (it.pushed_head.is_none(), *name != "origin"));
        best.map(|(_, remote)| remote)
    }

    /// The address that a path in the repository is appended to.
    pub fn files_at(&self, revision: &str) -> String {
        format!("{}/blob/{revision}", self.url)
    }
}

/// Only a host and a path of plain characters pass, so no credential or markup does.
fn web_address(remote: &str) -> Option<String> {
    const PATH: &str = r"(?<path>(?-u:\w[\w.~%/-]*?))(\.git)?/?$";
    static WEB: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"^(?<scheme>https?)://([^/?#]*@)?(?<host>(?-u:[\w.-]+(:\d+)?))/";
        Regex::new(&format!("{start}{PATH}")).unwrap()
    });
    // A hosting service takes everyone as the user `git`, and has the same paths over HTTPS. Other
    // users, absolute paths and aliases from ~/.ssh/config say nothing about a web server.
    static SSH: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let host = r"git@(?<host>([a-zA-Z0-9-]+\.)+[a-zA-Z]+)";
        [format!("^ssh://{host}(:[0-9]+)?/"), format!("^{host}:")]
            .map(|start| Regex::new(&format!("{start}{PATH}")).unwrap())
    });
    let mut forms = SSH.iter().chain([&*WEB]);
    let parts = forms.find_map(|form| form.captures(remote))?;
    let scheme = parts.name("scheme").map_or("https", |it| it.as_str());
    Some(format!("{scheme}://{}/{}", &parts["host"], &parts["path"]))
}

#[cfg(test)]
mod tests {
    use super::web_address;

    #[test]
    fn each_form_of_a_hosted_remote_gives_its_page_without_credentials() {
        for remote in [
            "https://example.com/owner/repo",
            "https://example.com/owner/repo.git/",
            "https://token@example.com/owner/repo.git",
            "https://user:p@ss%2Fword@example.com/owner/repo",
            "ssh://git@example.com/owner/repo.git",
            "ssh://git@example.com:2222/owner/repo",
            "git@example.com:owner/repo.git",
        ] {
            let expected = Some("https://example.com/owner/repo");
            assert_eq!(web_address(remote).as_deref(), expected, "{remote}");
        }
        let own_server = "http://example.com:3000/group/team/repo.rs";
        assert_eq!(web_address(own_server).as_deref(), Some(own_server));
    }

    #[test]
    fn other_remotes_have_no_web_address() {
        for remote in [
            "",
            "/srv/git/repo.git",
            "../repo",
            "file:///srv/git/repo",
            "git://example.com/repo",
            "me@example.com:repo.git",
            "git@example.com:/srv/repo.git",
            "git@work:owner/repo",
            "git@example.com-work:owner/repo",
            "https://example.com/owner/repo?token=secret",
            "https://user:123/secret@example.com/owner/repo",
            "https://example.com/owner/\"><script>",
        ] {
            assert_eq!(web_address(remote), None, "{remote}");
        }
    }
}
