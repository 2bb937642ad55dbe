"""Serves a folder over SFTP with AsyncSSH. Arguments: host, port, folder, host key, authorized keys."""
import asyncio
import sys

import asyncssh


async def serve(host, port, root, host_key, authorized_keys):
    await asyncssh.listen(
        host,
        int(port),
        server_host_keys=[host_key],
        authorized_client_keys=authorized_keys,
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=root.encode()),
    )
    await asyncio.Future()


asyncio.run(serve(*sys.argv[1:]))
