//! `edit` keeps plaintext off the disk, loses no text, and changes no file's readers by itself.

use crate::sandbox::{Run, Sandbox};

fn with_notes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("printf 'hunter2\\nrest\\n' | aegis-enc encrypt -k k -o notes.aegis").ok();
    sandbox
}

/// `script` gets the plaintext's path as `$1`.
fn edit_with(sandbox: &Sandbox, script: &str) -> Run {
    sandbox.write("editor", script);
    sandbox.sh("EDITOR='sh editor' exec aegis-enc edit -k k notes.aegis")
}

fn take_rescued(sandbox: &Sandbox) -> Run {
    sandbox.sh("aegis-enc decrypt -k k -c *edited-*.aegis; rm *edited-*.aegis").ok()
}

#[test]
fn text_under_another_name_is_kept_encrypted_and_fails_the_run() {
    let sandbox = with_notes();
    edit_with(&sandbox, "echo copy > $1.txt").exits(1).says("notes.txt");
    take_rescued(&sandbox).prints("copy\n");
    edit_with(&sandbox, "echo moved > $1.new; rm $1").exits(1);
    take_rescued(&sandbox).prints("moved\n");
    edit_with(&sandbox, "echo unsaved > ${1%/*}/.notes.swp; exit 1").exits(1).says("vim -r");
    take_rescued(&sandbox).prints("unsaved\n");
    edit_with(&sandbox, "echo only > $1~").exits(1).says("that text is kept");
    take_rescued(&sandbox).prints("only\n");
    edit_with(&sandbox, "cp $1 $1.bak; echo older > $1~; echo new > $1").ok().silently();
}

#[test]
fn an_editor_that_returns_at_once_or_leaves_a_fifo_fails() {
    let sandbox = with_notes();
    edit_with(&sandbox, "true").exits(1).says("--wait");
    edit_with(&sandbox, "rm $1; mkfifo $1").exits(1).says("no regular file");
    edit_with(&sandbox, "sleep 1.1").ok().says("unchanged");
}

#[test]
fn vim_and_neovim_write_no_text_to_the_disk() {
    let sandbox = with_notes();
    if !sandbox.can("type vim nvim") {
        return;
    }
    let settings = "set undofile backup undodir=~ backupdir=~ directory=~//\nau VimEnter * set backup undofile";
    sandbox.write("home/.vimrc", settings);
    sandbox.write("home/.config/nvim/init.vim", settings);
    // The copy shows what was on the disk while the editor was running.
    sandbox.write("keys", "yyp:preserve\n:call system('cp -r home during')\n:wq\n");
    for editor in ["nice vim --not-a-term", "nvim --headless"] {
        let variables = format!("HOME=$PWD/home EDITOR='env XDG_CONFIG_HOME= {editor} -s keys'");
        sandbox.sh(&format!("{variables} aegis-enc edit -k k notes.aegis < /dev/null")).ok();
        sandbox.sh("grep -rl hunter2 home during").exits(1);
    }
    sandbox.run("decrypt -k k -c notes.aegis").ok().prints("hunter2\nhunter2\nhunter2\nrest\n");
}

#[test]
fn without_a_directory_in_memory_nothing_is_decrypted() {
    let Some(sandbox) = Sandbox::on("ext4", 16) else { return };
    sandbox.sh("mkdir shm; aegis-enc encrypt -k k pw").ok();
    let edit = "XDG_RUNTIME_DIR= TMPDIR=$PWD EDITOR=cat aegis-enc edit -k k pw.aegis";
    let script = format!("unshare -m sh -c 'mount --bind shm /dev/shm; {edit}'");
    sandbox.sh_refuses(&script, 1, "XDG_RUNTIME_DIR").prints("");
}

#[test]
fn the_default_recipients_are_taken_only_if_they_are_known_to_be_the_readers() {
    let sandbox = Sandbox::new();
    let make = "for who in me ann bob; do aegis-enc keygen --type x25519 -o $who; aegis-enc pubkey $who > $who.pub; done
        cat me.pub ann.pub > team; cat me.pub bob.pub > others; aegis-enc encrypt -R team pw -o unmarked
        EDITOR='echo text >' aegis-enc edit -R team marked";
    sandbox.sh(make).ok();
    let edit = |list: &str, file: &str| {
        let defaults = format!("AEGIS_ENC_KEY_FILE=me AEGIS_ENC_RECIPIENTS_FILE={list}");
        format!("{defaults} EDITOR='echo more >>' aegis-enc edit {file}")
    };
    sandbox.sh_refuses(&edit("others", "unmarked"), 2, "name its readers with -R");
    sandbox.sh_refuses(&edit("others", "marked"), 2, "lock out 1");
    sandbox.sh(&edit("team", "marked")).ok();
    sandbox.sh(&edit("others", "-R team unmarked")).ok();
    sandbox.run("verify -k ann marked unmarked").ok();
}
