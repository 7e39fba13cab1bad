#!/bin/sh
# Install the servers that tests/interfaces starts on loopback. The tests name whatever stays missing, and skip it.
set -u
PATH="$PATH:/usr/sbin"
# The servers that refuse root run as another user, who cannot enter the home of root.
[ "$(id -u)" = 0 ] && SERVERS=/var/cache/towpath/servers || SERVERS="$HOME/.cache/towpath/servers"

missing=""
ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$missing postgresql"
command -v sshd >/dev/null || missing="$missing openssh-server"
command -v mariadbd >/dev/null || missing="$missing mariadb-server"

if [ -n "$missing" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    # Debian starts what it installs, unless this file forbids that.
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy
        trap 'rm -f $policy' EXIT
    fi
    # shellcheck disable=SC2086
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends $missing >/dev/null && missing=""
fi
[ -z "$missing" ] || echo "Not installed:$missing. Install them with your package manager." >&2

for package in minio-server opensearch; do
    [ -e "$SERVERS/$package/ready" ] && continue
    if command -v micromamba >/dev/null &&
        micromamba create -q -y -p "$SERVERS/$package" --override-channels -c conda-forge $package >/dev/null; then
        # OpenSearch needs this folder, which its package lacks.
        [ $package != opensearch ] || mkdir -p "$SERVERS/$package/libexec/opensearch/plugins"
        touch "$SERVERS/$package/ready"
    else
        echo "Not installed: $package. It comes from conda-forge, through micromamba." >&2
    fi
done
