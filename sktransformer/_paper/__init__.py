"""The paper's solver: projected gradient descent on the loss of the whole mixture."""
