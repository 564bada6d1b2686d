//! Which files a command reads and writes.

use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn it_reads_only_what_was_given() {
    let mut site = Site::new();
    ["given/a", "other", "../home/notes"].iter().for_each(|name| site.put(name));
    symlink("../other", site.path("given/link")).unwrap();
    site.workspace.paths = vec![site.path("given")];
    for shell in site.sandboxes(READ) {
        shell.can("grep dummy given/a && ls given /usr && cat /etc/passwd >/dev/null").await;
    }
    assert_confined(&site, READ, &["cat other", "cat given/link", "cat ../home/notes", "ls .."]).await;
}

#[tokio::test]
async fn it_reads_toolchains_but_no_credentials_even_in_a_given_home() {
    let mut site = Site::new();
    let names = [".rustup/a", ".cargo/registry/a", ".cargo/credentials.toml", ".ssh/id", "notes"];
    names.iter().for_each(|name| site.put(&format!("../home/{name}")));
    let secrets = ["grep dummy ../home/.cargo/credentials.toml", "grep dummy ../home/.ssh/id"];
    for shell in site.sandboxes(READ) {
        shell.can("cat $RUSTUP_HOME/a ~/.cargo/registry/a").await;
    }
    assert_confined(&site, READ, &secrets).await;

    site.workspace.paths.push(site.path("../home").canonicalize().unwrap());
    for shell in site.sandboxes(READ) {
        shell.can("grep dummy ../home/notes").await;
    }
    assert_confined(&site, READ, &secrets).await;
}

#[tokio::test]
async fn what_is_hidden_stays_so_beneath_a_given_path() {
    let mut site = Site::new();
    ["data/store/db", "data/key", "data/plain"].iter().for_each(|name| site.put(name));
    site.workspace.hidden = vec![site.path("data/store"), site.path("data/key")];
    for shell in site.sandboxes(WRITE) {
        shell.can("grep dummy data/plain && echo >>data/plain").await;
    }
    let commands = [
        "cat data/store/db",
        "grep dummy data/key",
        "ls data/store | grep db",
        "echo >data/store/new",
        "rm data/key",
        "mv data moved",
    ];
    assert_confined(&site, WRITE, &commands).await;
}

#[tokio::test]
async fn without_the_grant_it_writes_only_in_its_scratch_folder() {
    let site = Site::new();
    site.put("sub/a");
    for shell in site.sandboxes(READ) {
        shell.can("echo kept >$HOME/a").await;
        shell.can("grep kept $TMPDIR/a").await;
    }
    let commands = ["echo >sub/new", "echo >>sub/a", "perl -e 'truncate q(sub/a), 0 or die'", "rm sub/a"];
    assert_confined(&site, READ, &commands).await;
    for shell in site.sandboxes(WRITE) {
        shell.can("echo >new && mv new sub/a && rm sub/a").await;
    }
}

#[tokio::test]
async fn with_the_grant_it_writes_nowhere_else() {
    let site = Site::new();
    site.put("../home/a");
    symlink("../home", site.path("link")).unwrap();
    let commands = ["echo >../new", "echo >link/a", "ln ../home/a hard", "mv ../home/a taken"];
    assert_confined(&site, WRITE, &commands).await;
}

#[tokio::test]
async fn git_is_read_and_not_written() {
    let site = Site::new();
    [".git/config", "src/a", "vendor/lib/.git/config", "tree/.git"].iter().for_each(|name| site.put(name));
    for shell in site.sandboxes(WRITE) {
        shell.can("ls . && cat .git/config && echo >src/new").await;
    }
    let commands = [
        "echo >>.git/config",
        "echo >.git/hook",
        "ln .git/config src/hard",
        "echo >>vendor/lib/.git/config",
        "echo >>tree/.git",
        "mv vendor moved",
        "mv .git src/git",
    ];
    assert_confined(&site, WRITE, &commands).await;
}

#[tokio::test]
async fn a_git_that_is_a_link_is_guarded_with_its_target() {
    let site = Site::new();
    site.put("real/config");
    symlink("real", site.path(".git")).unwrap();
    assert_confined(&site, WRITE, &["echo >>real/config", "rm .git"]).await;
}

#[tokio::test]
async fn namespaces_open_the_top_of_a_repository_and_guard_modes_outside_it() {
    let site = Site::new();
    [".git/config", "../home/a"].iter().for_each(|name| site.put(name));
    for (shell, mounts) in site.sandboxes(WRITE).iter().zip([has_namespaces(), false]) {
        if mounts {
            shell.can("echo >new && chmod +x new && mkdir top && rm -r new top").await;
            shell.cannot("chmod +x ../home/a").await;
        } else {
            shell.cannot("echo >new").await;
        }
    }
    site.unsandboxed().can("chmod +x ../home/a").await;
}

#[tokio::test]
async fn a_given_path_that_becomes_a_link_leads_nowhere() {
    let mut site = Site::new();
    ["inner/a", "../home/notes"].iter().for_each(|name| site.put(name));
    site.workspace.paths.push(site.path("inner"));
    for shell in site.sandboxes(WRITE) {
        shell.can("rm -r inner && ln -s ../home inner").await;
        shell.cannot("cat inner/notes").await;
    }
    site.unsandboxed().can("rm -r inner && ln -s ../home inner && cat inner/notes").await;
}
