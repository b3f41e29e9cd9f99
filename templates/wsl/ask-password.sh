# shellcheck shell=sh
# `wsl --import` skips first-time setup, so the first login shell on a terminal starts it instead.
# Setup then removes this file, and the rule that lets sudo run it without a password.
case $- in
*i*) if [ -t 0 ] && [ "$(id -u)" = 1000 ] && command -v sudo >/dev/null; then
    sudo -n /usr/libexec/wsl/tfimg-first-start
fi ;;
esac
