"""The static analysis of WS-BPEL 2.0: the rules SA00001 to SA00095 of its appendix B."""
