package main

import "github.com/spf13/cobra"

func diffCommand(*console) *cobra.Command { return &cobra.Command{Use: "diff", Hidden: true} }
