"""The faults that the standard defines. Their names have no namespace here."""

STANDARD_FAULTS = frozenset(
    {
        "ambiguousReceive",
        "completionConditionFailure",
        "conflictingReceive",
        "conflictingRequest",
        "correlationViolation",
        "invalidBranchCondition",
        "invalidExpressionValue",
        "invalidVariables",
        "joinFailure",
        "mismatchedAssignmentFailure",
        "missingReply",
        "missingRequest",
        "scopeInitializationFailure",
        "selectionFailure",
        "subLanguageExecutionFault",
        "uninitializedPartnerRole",
        "uninitializedVariable",
        "unsupportedReference",
        "xsltInvalidSource",
        "xsltStylesheetNotFound",
    }
)
