#!/bin/bash
# ssh-host.sh FOLDER DEBIAN_TREE: process 1 of a file server with its own /srv, /var/tmp, /var/lib,
# /usr/local/bin and accounts. It ends, with all its processes, when its input closes.
set -euo pipefail
[[ $$ == 1 ]] || { echo "ssh-host.sh is started by hosts.py" >&2; exit 1; }
cd "$1"
mkdir -p {usr,etc}{,.work} srv/{old,new} bin home
mkdir -m 1777 tmp
mount -t overlay overlay -o "lowerdir=$2/usr:/usr,upperdir=usr,workdir=usr.work" /usr
mount -t overlay overlay -o "lowerdir=/etc,upperdir=etc,workdir=etc.work" /etc
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /var/lib
mkdir /var/lib/nfs /run/sshd /run/home
mount --bind srv /srv
mount --bind tmp /var/tmp
mount --bind bin /usr/local/bin
mount --bind home /run/home

password=$(openssl passwd -6 -salt lab "a \"secret\" \$word")
cat >/etc/passwd <<END
root:*:0:0::/run/home:/bin/bash
sshd:*:4998:65534::/run/sshd:/bin/false
plain:*:4001:65534::/run/home:/bin/bash
sudoer:*:4002:65534::/run/home:/bin/bash
nasuser:$password:4004:65534::/run/home:/bin/bash
closed:*:4003:65534::/run/home:/bin/false
END
rm -f /etc/sudoers
install -m 440 /dev/stdin /etc/sudoers <<END
Defaults !pam_acct_mgmt, !pam_session, !pam_setcred, !fqdn, secure_path="/usr/local/bin:/usr/bin"
sudoer ALL=(ALL) NOPASSWD: ALL
nasuser ALL=(ALL) ALL
END
mkdir -p /etc/pam.d
rm -f /etc/pam.d/sudo
echo 'auth required pam_unix.so nodelay' >/etc/pam.d/sudo
install -m 644 authorized_keys /run/authorized_keys

/usr/sbin/sshd -D -e -f "$PWD/sshd_config" </dev/null &
read -r _ || true
