"""Judges source folders by what the server shows of them."""

from collections.abc import Iterator, Mapping

from migrator.model.findings import Code, Finding, for_app
from migrator.model.folders import FolderIndex
from migrator.model.locations import Location
from migrator.model.plan import Volume, on_nfs
from migrator.planning.sharing import FOLDER_OVERLAP
from migrator.transfer.mover import FolderFacts

SOURCE_MISSING = Code("source-missing", "error", "A Bound claim's folder is not on the server.")
SOURCE_UNUSABLE = Code("source-unusable", "error", "A folder leaves its export, or cannot be read.")


def folder_findings(
    volumes: list[Volume], facts: Mapping[Location, FolderFacts]
) -> Iterator[Finding]:
    real = {
        volume.pv: volume.folder._replace(path=facts[volume.folder].real_path or volume.folder.path)
        for volume in on_nfs(volumes)
    }
    index = FolderIndex((real[volume.pv], volume) for volume in on_nfs(volumes))
    for volume in volumes:
        seen, subject = facts[volume.location], volume.claim_ref
        found = []
        if seen.problem or seen.exists is None:
            found.append(
                SOURCE_UNUSABLE.at(
                    subject,
                    f"{volume.source} cannot be used: "
                    f"{(seen.problem or 'the probe failed').rstrip('.')}.",
                    "Look at it on the server. --sudo gives more rights; --path-map EXPORT=DISK "
                    "says where an export lies on the disk."
                    if volume.export
                    else f"See `kubectl describe pv {volume.pv}`.",
                )
            )
        elif seen.uncopyable:
            cause, fix = seen.uncopyable
            message = f"{volume.source} cannot be copied: {cause}."
            found.append(SOURCE_UNUSABLE.at(subject, message, fix))
        elif not seen.exists:
            found.append(
                SOURCE_MISSING.at(
                    subject,
                    f"Its folder {volume.source} is not on the server. An empty copy would hide "
                    "that.",
                    "Restore the folder (look for an archived- one beside it), or give the claim "
                    "the route empty or skip under claim-routes.",
                )
            )
        elif volume.export and real[volume.pv] != volume.folder:
            twin = next((v for v in index.overlapping(real[volume.pv]) if v is not volume), None)
            if twin:
                message = f"Through a link, its folder overlaps that of {twin.claim}."
                found.append(FOLDER_OVERLAP.at(subject, message, "Separate the data by hand."))
        yield from for_app(volume.app, found)
