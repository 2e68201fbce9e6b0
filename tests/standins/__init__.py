"""STAND-INS for csi-driver-nfs and Ganesha, whose images the lab cannot pull.

Their containers only idle. A process in the lab does their work, but only while their pods are
Ready, with those pods' arguments and the rights of their service accounts.
"""
